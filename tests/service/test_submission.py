"""What a submission may look like, and how a bad one is refused."""

import base64
import json
import os
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest

from pagemill_core.storage.object_keys import source_key
from pagemill_core.storage.upload import PART_BYTES
from tests.support.numbered_pages import expected_markdown, numbered_document
from tests.support.tenant import problem

PAGE = numbered_document(1)


def raw_form(tenant, *parts, end=b"--B--\r\n"):
    body = b"".join(
        b"--B\r\nContent-Disposition: form-data; %b\r\n\r\n%b\r\n" % part for part in parts
    )
    headers = {"Content-Type": "multipart/form-data; boundary=B"}
    return tenant.post("/v1/jobs", data=body + end, headers=headers)


def stored_objects(service):
    keys = []
    while listing := service.storage.list("jobs/", after=keys[-1] if keys else ""):
        keys += [key for key, _ in listing]
    return set(keys)


@pytest.mark.parametrize(
    "name",
    ["請求書 2026.tif", "отчёт.tif", "فاتورة.tif", "a;b=c'd%20.tif", "../../etc/x", "<b>🙂.tif"],
)
def test_a_file_name_in_any_script_stays_text(service, tenant, name):
    job = tenant.convert(PAGE, name=name)

    disposition = tenant.get(f"/v1/jobs/{job['id']}/markdown").headers["Content-Disposition"]
    assert job["filename"] == name
    assert unquote(disposition.partition("UTF-8''")[2]) == name.rpartition("/")[2] + ".md"
    assert all(key.isascii() and ".." not in key for key in service.objects(job["id"]))


@pytest.mark.parametrize(
    ("parameter", "name"),
    [
        (b"; filename=\"x.tif\"; filename*=UTF-8''%C3%A9t%C3%A9.tif", "été.tif"),
        (b'; filename="caf\xe9.tif"', "café.tif"),
        (b'; filename="a\\"b.tif"', 'a"b.tif'),
        (b"; filename*=UTF-8''a%00%0D%0Ab", "a\ufffd\ufffd\ufffdb"),
        (b"", None),
    ],
)
def test_file_names_are_read_as_clients_encode_them(tenant, parameter, name):
    assert raw_form(tenant, (b'name="file"' + parameter, PAGE)).json()["filename"] == name


def test_options_may_follow_the_file_and_empty_ones_count_as_not_given(tenant):
    reply = raw_form(
        tenant, (b"name=file", PAGE), (b"name=priority", b"high"), (b"name=max_tokens", b"")
    )

    assert (reply.status_code, reply.json()["priority"]) == (202, "high")


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("colour", "red"),
        ("colour", ""),
        ("model", "no-such-model"),
        ("pages", "3-1"),
        ("priority", "urgent"),
        ("metadata", "[1]"),
        ("metadata", '{"a": NaN}'),
        ("metadata", '{"a": 1e999}'),
        ("metadata", '{"a": "\\ud800"}'),
        ("reference", "a\0b"),
        ("temperature", "nan"),
        ("max_tokens", "1000000"),
        ("image_size", "100000"),
        ("prompt", "Read it."),
        ("cache", "perhaps"),
    ],
)
def test_a_bad_option_is_refused_by_name_and_leaves_nothing_behind(tenant, option, value):
    reply = tenant.upload(PAGE, **{option: value})

    assert problem(reply) == (422, "invalid_option")
    assert option in reply.json()["detail"]
    assert tenant.read("/v1/jobs")["items"] == []


def test_a_malformed_request_is_told_what_to_send(tenant):
    file = (b"name=file", PAGE)
    refusals = {
        "cut off": raw_form(tenant, file, end=b""),
        "one file": raw_form(tenant, file, file),
        "twice": raw_form(tenant, (b"name=pages", b"1"), (b"name=pages", b"2"), file),
        "belongs in `file`": raw_form(tenant, (b'name=document; filename="a.tif"', PAGE)),
        "no `file`": raw_form(tenant, (b"name=pages", b"1")),
        "not in the URL": tenant.upload(PAGE, params={"pages": "1"}),
        "belong in the body": tenant.post("/v1/batches?model=cpu", json={}),
        "exactly one": tenant.post("/v1/jobs", json={}),
        "JSON object": tenant.post("/v1/jobs", json=[]),
        "valid base64": tenant.post("/v1/jobs", json={"base64": "not base64!"}),
    }

    for words, reply in refusals.items():
        assert problem(reply) == (422, "invalid_option")
        assert words in reply.json()["detail"]
    assert problem(tenant.post("/v1/jobs", data=PAGE)) == (415, "unsupported_type")
    assert problem(tenant.post("/v1/jobs", json=dict.fromkeys(range(50_000)))) == (413, "too_large")
    assert problem(tenant.get("/v1/nothing")) == (404, "not_found")
    assert problem(tenant.put("/v1/jobs")) == (405, "method_not_allowed")


def test_a_form_cannot_keep_the_api_busy_with_its_names(tenant):
    parts = [(b'name="%d%b"' % (number, b";" * 4000), b"") for number in range(60)]

    assert problem(raw_form(tenant, *parts)) == (413, "too_large")


def test_metadata_comes_back_as_given(tenant):
    metadata = {"z": [1, 2.5, None, 10**30], "a": {"</script>": "\0 ' %s :name 🙂"}}

    job = tenant.job(tenant.submit(PAGE, metadata=json.dumps(metadata)))

    assert list(job["metadata"].items()) == list(metadata.items())


@pytest.mark.parametrize(
    "encode",
    [
        base64.b64encode,
        base64.encodebytes,
        lambda data: base64.urlsafe_b64encode(data).rstrip(b"="),
        lambda data: b"data:image/tiff;base64," + base64.b64encode(data),
    ],
)
def test_base64_is_taken_in_its_usual_forms(tenant, encode):
    job = tenant.convert(
        base64=encode(PAGE + b"\0").decode(), filename="a.tif", pages=[1], model=None
    )

    assert (job["filename"], tenant.markdown(job["id"])) == ("a.tif", expected_markdown([1]))


def test_a_large_upload_arrives_whole_and_a_refused_one_leaves_no_parts(service, tenant):
    document = PAGE + os.urandom(2 * PART_BYTES)

    job = tenant.convert(document)
    refused = raw_form(tenant, (b"name=file", document), (b"name=colour", b"red"))

    assert job["status"] == "succeeded"
    assert service.storage.get(source_key(job["id"], 0)) == document
    assert problem(refused) == (422, "invalid_option")
    parts = service.s3.list_multipart_uploads(Bucket=service.bucket, Prefix=service.storage.root)
    assert not parts.get("Uploads")


def test_concurrent_duplicates_make_one_job_and_one_object(service, tenant):
    before = stored_objects(service)

    def submit(_):
        return tenant.submit(PAGE, headers={"Idempotency-Key": "k"}, model="olmocr-2")

    with ThreadPoolExecutor(8) as threads:
        (job_id,) = set(threads.map(submit, range(16)))

    assert [job["id"] for job in tenant.read("/v1/jobs")["items"]] == [job_id]
    assert {key for key in stored_objects(service) - before if "source" in key} == {
        source_key(job_id, 0)
    }


def test_an_idempotency_key_is_for_one_request_of_one_tenant_while_its_job_lasts(service, tenant):
    key = {"Idempotency-Key": "k"}
    job_id = tenant.submit(PAGE, headers=key, password="one")

    for document, password in ((numbered_document(2), "one"), (PAGE, "two")):
        reply = tenant.upload(document, headers=key, password=password)
        assert problem(reply) == (422, "idempotency_conflict")
    assert service.new_tenant().convert(PAGE, headers=key, password="one")["id"] != job_id
    tenant.delete(f"/v1/jobs/{job_id}")
    assert tenant.submit(PAGE, headers=key) != job_id


def test_jobs_are_listed_newest_first_by_cursor_and_filter(tenant):
    ids = [tenant.submit(PAGE, model="olmocr-2", reference=f"'{n % 2}") for n in range(5)]
    tenant.post(f"/v1/jobs/{ids[1]}/cancel")

    def listed(**query):
        found = tenant.read("/v1/jobs", **query)
        return [job["id"] for job in found["items"]], found["next_cursor"]

    first, cursor = listed(limit=3)
    assert (first, listed(limit=3, cursor=cursor)) == (ids[:1:-1], (ids[1::-1], None))
    assert listed(reference="'1")[0] == [ids[3], ids[1]]
    assert listed(status="cancelled")[0] == [ids[1]]
    assert problem(tenant.get("/v1/jobs?limit=1001")) == (422, "invalid_option")
