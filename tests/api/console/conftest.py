import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.console.driving import Console

PATIENCE_MS = 60_000
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


# Not for the session: Playwright keeps an event loop running in this thread until it stops.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.fail("Chromium is not on PATH: run .ci/install-browser", pytrace=False)
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)


@pytest.fixture
def has_policy():
    """Whether the browser obeys the content security policy."""
    return True


@pytest.fixture
def console(browser, tenant, has_policy):
    """A browser that has not signed in. An error in its log fails the test, unless tolerated."""
    window = {"width": 1280, "height": 800}
    with browser.new_context(viewport=window, bypass_csp=not has_policy) as context:
        context.set_default_timeout(PATIENCE_MS)
        console = Console(context.new_page(), tenant)
        yield console
        assert console.unexpected_errors() == []
        assert [url for url in console.requests if tenant.key in url] == []
