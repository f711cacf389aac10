"""A user of the HTTP API, with plain requests so that tests see exactly what is on the wire."""

import json

import requests

from tests.support.waiting import wait_until

FINAL = ("succeeded", "partial", "failed", "cancelled")


class Tenant(requests.Session):
    def __init__(self, url, name, key, tenant_id=None):
        super().__init__()
        self.url, self.name, self.key, self.id = url, name, key, tenant_id
        self.headers["Authorization"] = f"Bearer {key}"
        self.trust_env = False

    def request(self, method, path, **options):
        return super().request(method, self.url + path, **{"timeout": 120, **options})

    def read(self, path, **parameters):
        reply = self.get(path, params=parameters)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def upload(self, document, *, name="document", headers=None, params=None, **options):
        """Returns the reply, whatever it is."""
        files = {"file": (name, document)}
        return self.post("/v1/jobs", files=files, data=options, headers=headers, params=params)

    def submit(self, document=None, **options):
        """Returns the job's id. Without a document, the options are sent as JSON."""
        if document is None:
            reply = self.post("/v1/jobs", json=options)
        else:
            reply = self.upload(document, **options)
        assert reply.status_code == 202, reply.text
        return reply.json()["id"]

    def job(self, job_id):
        return self.read(f"/v1/jobs/{job_id}")

    def wait(self, job_id):
        def final_job():
            job = self.read(f"/v1/jobs/{job_id}", wait=10)
            return job if job["status"] in FINAL else None

        return wait_until(final_job, timeout=120, what=f"{job_id} to end")

    def wait_for_counts(self, job_id, **counts):
        def has_counts():
            return counts.items() <= self.job(job_id)["page_counts"].items()

        wait_until(has_counts, what=f"page counts {counts}")

    def convert(self, document=None, **options):
        return self.wait(self.submit(document, **options))

    def markdown(self, job_id):
        reply = self.get(f"/v1/jobs/{job_id}/markdown")
        assert reply.status_code == 200, reply.text
        return reply.text

    def page(self, job_id, number):
        return self.read(f"/v1/jobs/{job_id}/pages/{number}")

    def pages(self, job_id, **filters):
        return self.read(f"/v1/jobs/{job_id}/pages", limit=1000, **filters)["items"]

    def events(self, job_id, after=None):
        """Yields each event's data, with its `id`, until the stream ends."""
        headers = {"Last-Event-ID": str(after)} if after else {}
        with self.get(f"/v1/jobs/{job_id}/events", headers=headers, stream=True) as reply:
            assert reply.status_code == 200, reply.text
            fields = {}
            for line in reply.iter_lines(chunk_size=None, decode_unicode=True):
                name, _, value = line.partition(": ")
                fields[name] = value
                if not line and "data" in fields:
                    data = json.loads(fields.pop("data"))
                    assert fields["event"] == data["type"]
                    yield data | {"id": int(fields["id"])}


def problem(reply):
    """The status and code of a refusal, which must be problem+json."""
    assert reply.headers["Content-Type"] == "application/problem+json", reply.text
    body = reply.json()
    assert body["status"] == reply.status_code
    assert body["detail"]
    return reply.status_code, body["code"]
