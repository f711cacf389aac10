import select
import socket

import pytest
from playwright.sync_api import expect

from tests.support.numbered_pages import numbered_document

pytestmark = pytest.mark.slow

ATTACK = "window.attacked = true"
HOSTILE = """Before.

<script>{attack}</script>

<img src="{remote}/handler.png" onerror="{attack}"> <b onclick="{attack}">Click me</b>

[A link](javascript:window.attacked=true) <a href="jav&#x09;ascript:{attack}">Another link</a>

![Remote]({remote}/markdown.png) ![Ours](figures/../../../../healthz) <img srcset="{remote}/set 1x">

<svg onload="{attack}"><image href="{remote}/svg.png"/></svg><iframe src="{remote}/frame"></iframe>
<video poster="{remote}/poster.png"></video><link rel="stylesheet" href="{remote}/sheet.css">
<meta http-equiv="refresh" content="0; url={remote}/away">

<form action="{remote}/form"><input name="key"><button id="delete">Sign in again</button></form>

<table background="{remote}/table.png"><tr><td title="$<img src=x onerror='{attack}'>$">Cell
</td></tr></table>

$\\href{{javascript:{attack}}}{{x}}$ $\\includegraphics{{{remote}/maths.png}}$

$$x \\label{{delete}} \\text{{</span><img src=x onerror="{attack}">}}$$

After."""


@pytest.fixture
def remote():
    """The address of a server that nothing may connect to."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert select.select([listener], [], [], 0)[0] == []


@pytest.mark.parametrize(
    ("source", "has_policy"), [("the model", True), ("the API", True), ("the API", False)]
)
def test_hostile_text_stays_inert(console, tenant, model, remote, source):
    page, hostile = console.page, HOSTILE.format(attack=ATTACK, remote=remote)
    name = f"<img src=x onerror='{ATTACK}'>"
    if source == "the model":
        model.script = lambda request: hostile
    else:
        console.replace_pages(markdown=hostile, blocks=[])
        # Chromium reports these as the sanitiser parses them. Without the policy, none may run.
        console.tolerate("inline event handler violates")
    job = tenant.convert(
        numbered_document(1), filename=name, reference=name, metadata=f'{{"note": "{name}"}}'
    )
    console.open_a_page(job["id"])

    expect(console.text).to_contain_text("After.")
    for bait in ("Click me", "A link", "Another link"):
        console.text.get_by_text(bait).dispatch_event("click")
    active = "script, img, svg, iframe, video, link, meta, form, input, button, [id], [onclick]"
    assert console.text.locator(f"{active}, [href]:not(a[href^='http://'])").count() == 0
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    expect(console.jobs).to_contain_text(name)
    expect(page.locator("#job-metadata")).to_contain_text(name)
    console.button("Source").click()
    expect(page.get_by_label("Markdown source")).to_contain_text("After.")
    assert page.evaluate("window.attacked") is None
    assert [url for url in console.requests if remote in url or "healthz" in url] == []


def test_tables_and_maths_are_typeset_and_prices_are_not(console, tenant, model):
    model.script = lambda request: (
        "It costs $5 and $6, where $a_1 < b_1$.\n\n$$\\frac{1}{\\pmb{n}}$$\n\n$\\nonsense{x}$\n\n"
        "| Item | Price |\n| --- | --- |\n| $x^2$ | $7 |\n\n"
        '<table><tr><td colspan="2">$y < 3$</td></tr><tr><td>$8</td><td>9$</td></tr></table>'
    )
    console.open_a_page(tenant.convert(numbered_document(1))["id"])

    expect(console.text).to_contain_text("It costs $5 and $6, where")
    expect(console.text.locator("math")).to_have_text(["a1<b1", "1𝒏", "x2", "y<3"])
    expect(console.text.locator("code")).to_have_text("\\nonsense{x}")
    expect(console.text.locator("td:not(:has(math))")).to_have_text(["$7", "$8", "9$"])
    expect(console.text.locator("td[colspan='2'] math")).to_be_visible()


@pytest.mark.parametrize("source", ["the model", "an earlier release"])
def test_the_signs_of_a_page_are_shown_and_only_markup_is_not(console, tenant, model, source):
    reply = (
        "5~10 and 20~30\n\nhttps://a.example/~b and https://a.example/\\_c\\_\n\n"
        "~~Was~~ <small>fine</small> <mark>print</mark>: 1.2$\\pm$0.3 and 4$\\pm$1"
    )
    if source == "the model":
        model.script = lambda request: reply
    else:
        console.replace_pages(markdown=reply, blocks=[])
    console.open_a_page(tenant.convert(numbered_document(1))["id"])

    expect(console.text.locator("p")).to_have_text(
        [
            "5~10 and 20~30",
            "https://a.example/~b and https://a.example/_c_",
            "Was fine print: 1.2±0.3 and 4±1",
        ]
    )
    expect(console.text.locator("del, small, mark")).to_have_text(["Was", "fine", "print"])


def test_boxes_light_up_with_their_blocks_and_figures_are_fetched_with_the_key(console, tenant):
    page, job_id = console.page, tenant.convert(numbered_document(1))["id"]
    blocks = [
        {"type": "text", "markdown": "From $5 to $6, or $7-$8.", "bbox": [0, 0, 1, 0.25]},
        {"type": "figure", "markdown": "![Figure](figures/p1-1.jpg)", "bbox": [0.5, 0.5, 1, 1]},
    ]
    console.replace_pages(blocks=blocks, warnings=["disagrees"])
    picture, keys = tenant.get(f"/v1/jobs/{job_id}/pages/1/image").content, []

    def figure(route):
        keys.append(route.request.headers["authorization"])
        route.fulfill(body=picture, content_type="image/jpeg")

    page.route(f"**/v1/jobs/{job_id}/figures/p1-1.jpg", figure)
    console.open_a_page(job_id)

    expect(console.text.get_by_alt_text("Figure")).not_to_have_js_property("naturalWidth", 0)
    assert keys == [f"Bearer {tenant.key}"]
    expect(page.locator("#page-notice")).to_contain_text("differs from what the page shows")
    page.locator("#boxes > *").first.hover()
    expect(console.text.locator(".lit")).to_have_text("From $5 to $6, or $7-$8.")
    page.locator("#boxes > *").first.click()
    console.press("ArrowDown")
    box, image = page.locator("#boxes > .lit").bounding_box(), page.locator("#sheet").bounding_box()
    assert (box["x"] - image["x"]) / image["width"] == pytest.approx(0.5, abs=0.01)
    assert (box["y"] - image["y"]) / image["height"] == pytest.approx(0.5, abs=0.02)
