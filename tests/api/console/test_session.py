"""Signing in and out."""

import pytest
from playwright.sync_api import expect

from tests.api.console.driving import Console
from tests.support.numbered_pages import numbered_document

pytestmark = pytest.mark.slow


def expect_signed_out(page):
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_a_wrong_key_is_explained_and_signing_out_forgets_the_right_one(console):
    page = console.page
    console.tolerate("status of 401")
    console.sign_in(key="pm_wrong")
    expect(page.get_by_text("This key is unknown or revoked.")).to_be_visible()

    console.sign_in()
    expect(console.button("Choose files")).to_be_visible()
    page.reload()
    console.button("Sign out").click()
    expect_signed_out(page)


@pytest.mark.parametrize("is_remembered", [False, True])
def test_signing_out_signs_out_every_tab(console, tenant, is_remembered):
    job_id = tenant.convert(numbered_document(1))["id"]
    busy, away = (Console(console.page.context.new_page(), tenant) for _ in range(2))
    for tab, address in ((console, None), (busy, job_id), (away, None)):
        if is_remembered and tab is not console:
            tab.page.goto(tenant.url + (f"/#/jobs/{address}" if address else "/"))
        else:
            tab.sign_in(address, is_remembered=is_remembered)
        expect(tab.button("Sign out")).to_be_visible()
    # An upload makes a tab ask before it is left, which must not keep it signed in.
    busy.page.route("**/v1/jobs", lambda route: None)
    busy.button("Delete…").click()
    busy.drop({"slow.tif": numbered_document(1)})
    away.page.goto("about:blank")

    console.button("Sign out").click()

    expect_signed_out(console.page)
    expect_signed_out(busy.page)
    away.page.go_back()
    expect_signed_out(away.page)
    assert busy.unexpected_errors() == away.unexpected_errors() == []


def test_a_tab_that_slept_through_a_sign_out_is_not_let_in_by_the_next_sign_in(console, tenant):
    away = Console(console.page.context.new_page(), tenant)
    for tab in (console, away):
        tab.sign_in()
        expect(tab.button("Choose files")).to_be_visible()
    away.page.goto("about:blank")
    console.button("Sign out").click()
    expect_signed_out(console.page)
    console.sign_in()
    expect(console.button("Choose files")).to_be_visible()

    away.page.go_back()

    expect(away.page.get_by_label("API key")).to_be_visible()
