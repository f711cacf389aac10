"""Other services' clients show Pagemill's warnings, and may pass its options."""

import pytest

from tests.support.documents import PROSE
from tests.support.protocols import data_uri, inline, user_says
from tests.support.tenant import problem
from tests.support.warned_pages import document_warned_on, read_prose

WARNING = "<!-- warning: disagrees: "


@pytest.fixture(autouse=True)
def _one_reply(model):
    model.script = read_prose


def test_mistrals_client_finds_the_warning_in_the_markdown(mistral, tenant):
    document = inline(document_warned_on(2))

    sound, warned = mistral.ocr.process(model="mistral-ocr-latest", document=document).pages
    reply = tenant.post("/v1/ocr", json={"document": document})

    assert sound.markdown == PROSE.strip()
    assert warned.markdown.startswith(WARNING)
    assert warned.markdown.endswith(f"-->\n\n{PROSE.strip()}")
    assert reply.headers["Pagemill-Warned-Pages"] == "1"
    page, own = reply.json()["pages"][1], tenant.page(reply.headers["Pagemill-Job"], 2)
    for field in ("warnings", "findings", "checked_by", "confidence"):
        assert page[field] == own[field]


@pytest.mark.parametrize(("number", "opening"), [(1, ""), (2, "<!-- page 2 -->\n\n")])
def test_a_chats_answer_has_it_with_or_without_page_markers(openai, number, opening):
    part = {"type": "file", "file": {"file_data": data_uri(document_warned_on(number))}}

    stream = openai.chat.completions.create(
        model="default", messages=user_says(part), stream=True, extra_body={"verify": "off"}
    )

    *_, last_page = filter(None, (chunk.choices[0].delta.content for chunk in stream))
    assert last_page.startswith(opening + WARNING)


def test_open_webui_gets_it_in_the_text_and_as_plain_metadata(tenant):
    sound, warned = tenant.put("/process", data=document_warned_on(2)).json()

    assert "warnings" not in sound["metadata"]
    assert warned["metadata"]["warnings"] == "disagrees"
    assert warned["page_content"].startswith(WARNING)
    values = [*sound["metadata"].values(), *warned["metadata"].values()]
    assert all(isinstance(value, str | int | float) for value in values)


def test_a_fallback_model_is_checked_as_on_a_job(tenant):
    document = document_warned_on(pages=1)
    part = {"type": "file", "file": {"file_data": data_uri(document)}}
    bodies = {
        "ocr": {"document": inline(document)},
        "chat/completions": {"messages": user_says(part)},
    }

    for route, body in bodies.items():
        reply = tenant.post(f"/v1/{route}", json=body | {"fallback_model": "absent"})

        assert problem(reply) == (422, "invalid_option")
        assert "fallback_model: there is no 'absent'" in reply.json()["detail"]
