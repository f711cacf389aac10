"""OpenAI's SDK, unmodified, against /v1/chat/completions."""

import base64
import threading

import pytest
from openai import APIError, AuthenticationError, UnprocessableEntityError

from tests.support.documents import text_pdf
from tests.support.model_server import Hold, HttpError
from tests.support.numbered_pages import except_pages, expected_markdown, numbered_document, text_of
from tests.support.protocols import abandoned_request, image_part, jobs_of, user_says
from tests.support.waiting import wait_until

TEXT = {"type": "text", "text": "Transcribe this."}


def asking_for(pages, **options):
    messages = user_says(image_part(numbered_document(pages)))
    return {"model": "default", "messages": messages} | options


def statuses(tenant):
    return [job["status"] for job in jobs_of(tenant)]


def test_an_image_is_answered_with_its_markdown(openai, tenant, model):
    model.script = lambda request: 'Grüße, "friend"\n\n$\\alpha$'

    completion = openai.chat.completions.create(
        **asking_for(1, temperature=0.7, max_completion_tokens=77, metadata={"a": "b"}),
        n=1,
        presence_penalty=0.0,
        stop=None,
        response_format={"type": "text"},
        user="someone",
    )

    (choice,), job = completion.choices, tenant.job(completion.id)
    assert choice.message.content == 'Grüße, "friend"\n\n$\\alpha$'
    assert (choice.finish_reason, completion.model) == ("stop", "lightonocr-2")
    assert completion.usage.completion_tokens == job["usage"]["completion_tokens"] > 0
    assert job["metadata"] == {"a": "b"}
    assert model.requests[0].body.items() >= {"temperature": 0.7, "max_tokens": 77}.items()


def test_a_pdf_is_taken_as_data_or_as_an_uploaded_file(openai, model):
    model.script = lambda request: "Read."
    pdf = text_pdf(["Read.", ""])
    file = openai.files.create(file=("a.pdf", pdf), purpose="user_data")

    for given in ({"file_data": base64.b64encode(pdf).decode()}, {"file_id": file.id}):
        messages = user_says({"type": "file", "file": given})
        (choice,) = openai.chat.completions.create(model="lightonocr-2", messages=messages).choices

        assert choice.message.content == "<!-- page 1 -->\n\nRead.\n\n<!-- page 2 -->\n\n"


def test_text_is_dropped_with_notice_for_a_model_that_takes_no_prompt(openai, model):
    messages = user_says(TEXT, image_part(numbered_document(1)))

    reply = openai.chat.completions.with_raw_response.create(model="default", messages=messages)

    assert reply.parse().choices[0].message.content == text_of(1)
    assert (reply.headers["Pagemill-Ignored"], model.requests[0].prompt) == ("text", None)


def test_text_is_the_prompt_for_a_model_that_takes_one(openai, service):
    messages = [{"role": "system", "content": "Be exact."}]
    messages += user_says(TEXT, image_part(numbered_document(1)))

    with openai.chat.completions.create(model="instruct", messages=messages, stream=True) as stream:
        job_id = next(stream).id

    job = service.database.one("SELECT options FROM jobs WHERE public_id = :id", id=job_id)
    assert job.options == {"prompt": "Be exact.\n\nTranscribe this."}
    assert "Pagemill-Ignored" not in stream.response.headers


def test_a_stream_gives_pages_in_order_as_they_finish(openai, tenant, model):
    release = threading.Event()
    model.script = except_pages({2: Hold(release, text_of(2))})
    options = asking_for(40, stream=True, stream_options={"include_usage": True})

    stream = openai.chat.completions.create(**options)

    opening = next(stream)
    assert opening.choices[0].delta.role == "assistant"
    assert next(stream).choices[0].delta.content == expected_markdown([1])
    tenant.wait_for_counts(opening.id, succeeded=39)
    release.set()
    *pages, last, usage = stream
    assert "".join(p.choices[0].delta.content for p in pages) == expected_markdown(range(2, 41))
    assert last.choices[0].finish_reason == "stop"
    job = tenant.wait(opening.id)
    assert (job["status"], usage.choices) == ("succeeded", [])
    assert usage.usage.prompt_tokens == job["usage"]["prompt_tokens"] > 0


@pytest.mark.slow
@pytest.mark.usefixtures("release")
def test_a_quiet_stream_is_kept_alive_by_comments(tenant):
    body = asking_for(1, stream=True)

    with tenant.post("/v1/chat/completions", json=body, stream=True) as reply:
        lines = filter(None, reply.iter_lines(chunk_size=None))

        assert next(lines).startswith(b"data: ")
        assert next(lines).startswith(b": ")


@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_page_is_an_error_that_the_sdk_does_not_repeat(openai, tenant, model, stream):
    model.script = except_pages({2: HttpError(400, "Failed to load image")})

    with pytest.raises(APIError) as refusal:
        list(openai.chat.completions.create(**asking_for(3, stream=stream)))

    (job,) = jobs_of(tenant)
    assert refusal.value.code == "conversion_failed"
    for fact in ("Page 2 ", job["id"], "model_error", "Failed to load image"):
        assert fact in refusal.value.body["message"]


@pytest.mark.usefixtures("release")
def test_a_client_that_leaves_cancels_the_job(openai, tenant, model):
    with openai.chat.completions.create(**asking_for(1, stream=True)):
        wait_until(lambda: model.in_flight == 1)
    wait_until(lambda: statuses(tenant) == ["cancelled"])

    with abandoned_request(tenant, "/v1/chat/completions", asking_for(1)):
        wait_until(lambda: statuses(tenant) == ["running", "cancelled"])
    wait_until(lambda: statuses(tenant) == ["cancelled", "cancelled"])


@pytest.mark.usefixtures("release")
@pytest.mark.parametrize(
    ("method", "end", "message"), [("POST", "/cancel", "was cancelled"), ("DELETE", "", "deleted")]
)
def test_a_stream_whose_job_is_taken_away_ends_in_an_error(openai, tenant, method, end, message):
    stream = openai.chat.completions.create(**asking_for(2, stream=True))

    tenant.request(method, f"/v1/jobs/{next(stream).id}{end}")

    with pytest.raises(APIError, match=message):
        next(stream)


def test_a_stream_without_a_worker_ends_with_the_reason(openai, tenant):
    options = asking_for(1, stream=True, extra_headers={"Pagemill-Stall-Timeout": "0.1"})

    with pytest.raises(APIError, match="No worker serves the model olmocr-2"):
        list(openai.chat.completions.create(**options | {"model": "olmocr-2"}))

    wait_until(lambda: statuses(tenant) == ["cancelled"])


def test_what_cannot_be_honoured_is_refused_by_name(openai, tenant):
    image = image_part(numbered_document(1))

    for name, value in [
        ("n", 2),
        ("stop", "\n"),
        ("response_format", {"type": "json_object"}),
        ("tools", [{"type": "function", "function": {"name": "f"}}]),
        ("max_tokens", 10**6),
        ("model", "gpt-4o"),
        ("messages", user_says(TEXT)),
        ("messages", user_says(image, image)),
        ("messages", [*user_says(image), {"role": "assistant", "content": "Earlier."}]),
    ]:
        with pytest.raises(UnprocessableEntityError) as refusal:
            openai.chat.completions.create(**asking_for(1) | {name: value})

        assert refusal.value.code == "invalid_option"
        assert refusal.value.body["message"].startswith(name)
    assert not jobs_of(tenant)


def test_a_wrong_key_is_an_authentication_error(openai):
    with pytest.raises(AuthenticationError) as refusal:
        openai.with_options(api_key="wrong").chat.completions.create(**asking_for(1))

    assert "unknown or revoked" in refusal.value.body["message"]


def test_both_sdks_list_the_models(openai, mistral, tenant):
    names = [model["name"] for model in tenant.read("/v1/models")["items"] if model["reads_pages"]]

    assert [model.id for model in openai.models.list()] == names
    assert [model.id for model in mistral.models.list().data] == names
