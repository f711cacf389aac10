"""An application's own page, on another origin, with an upload token."""

import pytest

from tests.support.model_server import ScriptedServer
from tests.support.numbered_pages import expected_markdown, numbered_document, read_number
from tests.support.web_peer import WebPeer

pytestmark = pytest.mark.slow

SEND = """async ([url, token, bytes]) => {
    const headers = { Authorization: `Bearer ${token}` };
    const body = new FormData();
    body.append("file", new Blob([new Uint8Array(bytes), new Uint8Array(40_000_000)]), "a.tif");
    const sent = fetch(`${url}/v1/jobs`, { method: "POST", headers, body });
    const reply = await sent.catch(() => null);
    if (!reply) return "blocked";
    const job = url + reply.headers.get("Location");
    const events = await (await fetch(`${job}/events`, { headers })).text();
    const markdown = await (await fetch(`${job}/markdown`, { headers })).text();
    const refusal = await (await fetch(`${url}/v1/jobs`, { headers })).json();
    return [events.includes("job.succeeded"), markdown, refusal.code];
}"""


def test_a_listed_origin_sends_a_large_file_and_follows_it(browser, deploy, peer):
    service = deploy(cors_origins=f"https://app.example, {peer.url.upper()}/")
    with ScriptedServer(script=read_number) as gpu, WebPeer() as unlisted:
        tenant = service.start(gpu).new_tenant()

        def send_from(site):
            token = tenant.post("/v1/upload-tokens", json={"verify": "off"}).json()["token"]
            with browser.new_context() as context:
                page = context.new_page()
                page.goto(site.url)
                return page.evaluate(SEND, [service.url, token, list(numbered_document(2))])

        assert send_from(unlisted) == "blocked"
        assert send_from(peer) == [True, expected_markdown([1, 2]), "forbidden"]
        assert len(tenant.read("/v1/jobs")["items"]) == 1
