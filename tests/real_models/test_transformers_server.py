import json

import pytest
import requests

from tests.real_models.strip import STRIP, assert_granite_read

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1800)]

# Begins inside one token and spans several more of the page that the model invents.
STOP = "_level_1><loc_59"


@pytest.fixture(scope="module")
def sidecar(run_sidecar):
    with run_sidecar("granite-docling", "transformers", "--", f"--stop={STOP}") as sidecar:
        yield sidecar


@pytest.fixture
def ask(sidecar):
    """Sends no image, which is quick. The model then invents a page."""

    def ask(text="Convert this page to docling.", **fields):
        body = {"messages": [{"role": "user", "content": text}], "temperature": 0, **fields}
        return requests.post(
            f"{sidecar.url}/v1/chat/completions",
            json=body,
            headers={"Authorization": f"Bearer {sidecar.key}"},
            stream=fields.get("stream", False),
            timeout=300,
        )

    return ask


def answer(reply):
    [choice] = reply.json()["choices"]
    return choice["message"]["content"], choice["finish_reason"]


def test_it_reads_a_page_with_granite_docling(sidecar, convert):
    assert_granite_read(convert(sidecar, STRIP))


def test_special_tokens_are_hidden_unless_asked_for(ask):
    shown, reason = answer(ask(max_tokens=4, skip_special_tokens=False))
    hidden, _ = answer(ask(max_tokens=4))
    assert reason == "length"
    assert shown.startswith("<doctag>")
    assert "<doctag>" not in hidden


def test_a_stream_ends_before_the_stop_string(ask):
    lines = ask(max_tokens=20, skip_special_tokens=False, stream=True).iter_lines()
    choices = [json.loads(line[6:])["choices"][0] for line in lines if line.startswith(b"data: {")]
    text = "".join(choice["delta"]["content"] for choice in choices)
    assert choices[-1]["finish_reason"] == "stop"
    assert text == "<doctag><section_header"


def test_a_client_that_leaves_frees_the_model(ask):
    # Babble at this temperature goes on for far longer than the next request will wait.
    with ask("Hello", temperature=100, max_tokens=8000, stream=True) as babble:
        assert next(babble.iter_lines())
    assert ask(max_tokens=1).ok


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [({"max_tokens": 8190}, "maximum context length"), ({"text": "A stray <image>"}, "<image>")],
)
def test_a_request_that_cannot_work_is_refused_with_the_reason(ask, fields, complaint):
    reply = ask(**fields)
    assert reply.status_code == 400
    assert complaint in reply.json()["error"]["message"]
