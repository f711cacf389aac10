"""The console as its user finds things in it: by role and by label."""

import re

from playwright.sync_api import expect


class Console:
    def __init__(self, page, tenant):
        self.page, self.tenant = page, tenant
        self.requests, self._errors, self._tolerated = [], [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self._errors.append(str(error)))
        # Chromium logs each violation of the content security policy as an error.
        page.on("console", lambda entry: entry.type == "error" and self._errors.append(entry.text))
        self.text = page.get_by_role("article", name="Text of the page")
        self.status = page.locator("#job-status")
        self.jobs = page.get_by_role("navigation", name="Jobs")
        self.dialog = page.get_by_role("dialog")

    def tolerate(self, pattern):
        self._tolerated.append(pattern)

    def unexpected_errors(self):
        return [e for e in self._errors if not any(re.search(p, e) for p in self._tolerated)]

    def sign_in(self, job_id=None, *, key=None, is_remembered=False):
        self.page.goto(self.tenant.url + (f"/#/jobs/{job_id}" if job_id else "/"))
        expect(self.page.get_by_label("API key")).to_be_focused()
        self.page.keyboard.insert_text(key or self.tenant.key)
        if is_remembered:
            self.page.get_by_label("Stay signed in").check()
        self.page.keyboard.press("Enter")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def cell(self, label):
        return self.page.get_by_role("option", name=label, exact=True)

    def choose_files(self, documents):
        with self.page.expect_file_chooser() as chooser:
            self.button("Choose files").click()
        chooser.value.set_files(
            [
                {"name": name, "mimeType": "application/octet-stream", "buffer": document}
                for name, document in documents.items()
            ]
        )

    def drop(self, documents, event="drop"):
        dropped = self.page.evaluate_handle(
            """files => files.reduce((dropped, [name, bytes]) => {
                dropped.items.add(new File([new Uint8Array(bytes)], name));
                return dropped;
            }, new DataTransfer())""",
            [[name, list(content)] for name, content in documents.items()],
        )
        self.page.dispatch_event("body", event, {"dataTransfer": dropped})

    def open_job(self, name):
        self.jobs.get_by_role("link", name=name).click()
        expect(self.page.get_by_role("heading", name=name, level=1)).to_be_visible()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def replace_pages(self, **fields):
        """Changes what the API says of each page, after everything that the service does to it."""

        def reply(route):
            route.fulfill(json=route.fetch().json() | fields)

        self.page.route(re.compile(r"/pages/\d+$"), reply)

    def open_a_page(self, job_id):
        self.sign_in(job_id)
        expect(self.text.locator(".block").first).to_be_visible()
        expect(self.page.get_by_alt_text("Image of page 1")).to_be_visible()
