import base64
import io
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
import uvicorn
from PIL import Image

from pagemill_worker.engines.chat_request import BadPrompt
from pagemill_worker.engines.engine import Finish
from pagemill_worker.engines.server import create_app
from tests.support.waiting import wait_until


class ScriptedEngine:
    """Does what the prompt's first part says."""

    context_size = 100

    def __init__(self):
        self.prompts, self.stopped = [], []
        self.release = threading.Event()

    def generate(self, prompt, stop):
        self.prompts.append(prompt)
        order = prompt.messages[0].parts()[0]
        if order == "refuse":
            raise BadPrompt("Too long.", "messages")
        if order == "crash":
            raise RuntimeError("the document's own words")
        yield "one "
        if order == "crash later":
            raise RuntimeError
        while order == "hold" and not self.release.is_set():
            if stop.wait(0.01):
                self.stopped.append(prompt)
                return
        yield "two"
        yield Finish("length", 7, 2)


@pytest.fixture
def engine():
    return ScriptedEngine()


@pytest.fixture
def url(engine, request):
    key = getattr(request, "param", None)
    app = create_app(engine, slots=1, names=["tiny"], api_key=key)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        engine.release.set()
        server.should_exit = True
        thread.join()


def body(content="go", **fields):
    return {"model": "tiny", "messages": [{"role": "user", "content": content}], **fields}


def ask(url, content="go", **fields):
    return requests.post(f"{url}/v1/chat/completions", json=body(content, **fields), timeout=60)


def send_and_hold(url, content, **fields):
    data = json.dumps(body(content, **fields)).encode()
    connection = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nContent-Length: {len(data)}\r\n\r\n"
    connection.sendall(head.encode() + data)
    return connection


def image_part(address):
    return [{"type": "image_url", "image_url": {"url": address}}]


def events(reply):
    *data, last = (line.removeprefix("data: ") for line in reply.text.split("\n\n") if line)
    assert last == "[DONE]"
    return [json.loads(each) for each in data]


def test_the_model_is_listed_with_its_context_size(url):
    (model,) = requests.get(f"{url}/v1/models", timeout=60).json()["data"]
    assert (model["id"], model["max_model_len"]) == ("tiny", 100)


def test_a_whole_reply_has_its_text_finish_reason_and_usage(url, engine):
    reply = ask(url, max_tokens=9, temperature=0.2, repetition_detection={}).json()
    assert reply["choices"][0]["message"]["content"] == "one two"
    assert reply["choices"][0]["finish_reason"] == "length"
    assert reply["usage"] == {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
    assert (engine.prompts[0].max_tokens, engine.prompts[0].temperature) == (9, 0.2)


def test_a_stream_has_the_pieces_then_the_finish_reason_then_the_usage(url):
    *chunks, usage = events(ask(url, stream=True, stream_options={"include_usage": True}))
    choices = [chunk["choices"][0] for chunk in chunks]
    assert [choice["delta"]["content"] for choice in choices] == ["", "one ", "two", ""]
    assert [choice["finish_reason"] for choice in choices] == [None, None, None, "length"]
    assert (usage["choices"], usage["usage"]["total_tokens"]) == ([], 9)


def test_a_transparent_image_reaches_the_engine_on_white(url, engine):
    file = io.BytesIO()
    Image.new("RGBA", (3, 2)).save(file, "PNG")
    ask(url, image_part(f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"))
    assert engine.prompts[0].images()[0].getcolors() == [(6, (255, 255, 255))]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"model": "other"}, 404, "`other` does not exist"),
        ({"max_tokens": 101}, 400, "max_model_len=100"),
        ({"messages": []}, 400, "messages"),
        ({"content": "refuse"}, 400, "Too long."),
        ({"content": image_part("data:image/png;base64,AAAA")}, 400, "Failed to load image"),
        ({"content": image_part("data:image/png;base64,A")}, 400, "Failed to load image"),
        ({"content": "crash"}, 500, "RuntimeError"),
    ],
)
def test_an_error_names_its_cause(url, fields, status, cause, stream):
    reply = ask(url, stream=stream, **fields)
    assert reply.status_code == reply.json()["error"]["code"] == status
    assert cause in reply.json()["error"]["message"]
    assert "own words" not in reply.text


def test_an_image_is_never_fetched(url):
    assert "data URI" in ask(url, image_part(f"{url}/health")).json()["error"]["message"]


def test_a_crash_in_mid_stream_is_an_error_and_not_a_finish(url):
    *chunks, last = events(ask(url, "crash later", stream=True))
    assert last["error"]["code"] == 500
    assert not any(chunk["choices"][0]["finish_reason"] for chunk in chunks)


def test_a_busy_server_queues_requests_and_still_answers_health(url, engine):
    with ThreadPoolExecutor() as clients:
        replies = [clients.submit(ask, url, "hold") for _ in range(3)]
        wait_until(lambda: engine.prompts)
        assert requests.get(f"{url}/health", timeout=60).ok
        assert len(engine.prompts) == 1
        engine.release.set()
        assert all(reply.result().ok for reply in replies)


@pytest.mark.parametrize("stream", [False, True])
def test_work_stops_when_its_client_leaves(url, engine, stream):
    with send_and_hold(url, "hold", stream=stream):
        wait_until(lambda: engine.prompts)
    wait_until(lambda: engine.stopped)
    assert ask(url).ok


def test_a_request_abandoned_in_the_queue_never_runs(url, engine):
    with send_and_hold(url, "hold"):
        wait_until(lambda: engine.prompts)
        with send_and_hold(url, "abandoned") as waiting:
            waiting.shutdown(socket.SHUT_WR)
            assert waiting.recv(1) == b""
        requests.get(f"{url}/health", timeout=60)
    assert ask(url).ok
    assert [prompt.messages[0].parts()[0] for prompt in engine.prompts] == ["hold", "go"]


@pytest.mark.parametrize("url", ["sesame"], indirect=True)
def test_a_server_with_a_key_answers_only_its_health_without_it(url):
    def status(path, key):
        return requests.get(url + path, headers={"Authorization": f"Bearer {key}"}).status_code

    assert ask(url).status_code == status("/v1/models", "barley") == 401
    assert status("/v1/models", "sesame") == status("/health", "barley") == 200
