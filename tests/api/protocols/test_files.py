"""Files, through both SDKs."""

from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from mistralai.client.errors import SDKError

from pagemill_api.protocols.files.signed_urls import signed_path
from pagemill_core.errors import Unavailable
from pagemill_core.ids import new_id
from pagemill_core.ledger.fleet.deployment import current_time
from pagemill_core.ledger.tenants import files
from pagemill_core.ledger.tenants.keys import authenticate
from pagemill_core.storage.sources import StoredSource
from pagemill_core.storage.upload import PART_BYTES
from pagemill_core.vault import Vault
from pagemill_worker.coordinator.sweeps.file_sweep import FileSweep
from tests.support.numbered_pages import numbered_document, text_of
from tests.support.protocols import at_url, jobs_of, user_says
from tests.support.tenant import problem
from tests.support.waiting import wait_until
from tests.support.web_peer import WebPeer

DOCUMENT = numbered_document(1)


def upload(mistral, content=DOCUMENT, **options):
    return mistral.files.upload(file={"file_name": "Überweisung", "content": content}, **options)


def is_stored(service, file_id):
    return service.storage.notes(files.file_key(file_id)) is not None


def test_a_file_is_kept_until_it_is_deleted(mistral, service):
    content = DOCUMENT + bytes(PART_BYTES)

    file = upload(mistral, content, purpose="ocr", expiry=2)

    assert (file.filename, file.mimetype) == ("Überweisung", "image/tiff")
    assert (file.size_bytes, file.expires_at - file.created_at) == (len(content), 2 * 3600)
    assert mistral.files.retrieve(file_id=file.id).signature == file.signature
    assert mistral.files.download(file_id=file.id).read() == content
    assert mistral.files.delete(file_id=file.id).deleted
    assert not is_stored(service, file.id)
    with pytest.raises(SDKError, match="Status 404"):
        mistral.files.retrieve(file_id=file.id)


def test_both_sdks_page_through_the_files(mistral, openai):
    newest_first = [upload(mistral).id for _ in range(3)][::-1]
    other = openai.files.create(file=("a", DOCUMENT), purpose="user_data")

    second_page = mistral.files.list(page=1, page_size=2, purpose="ocr")

    assert ([file.id for file in second_page.data], second_page.total) == (newest_first[2:], 3)
    assert [file.id for file in openai.files.list(limit=3)] == [other.id, *newest_first]
    assert [openai.files.delete(file.id).id for file in openai.files.list(limit=1)] == [
        other.id,
        *newest_first,
    ]


def test_a_bad_upload_is_refused_and_leaves_nothing(tenant, service):
    before = set(service.storage.list(files.FILES))

    def refusal(content=DOCUMENT, **fields):
        return problem(tenant.post("/v1/files", files={"file": ("a.pdf", content)}, data=fields))

    assert refusal(b"Just some text.") == (415, "unsupported_type")
    assert refusal(b"") == (422, "empty_file")
    for fields in ({"purpose": "fine-tune"}, {"visibility": "user"}, {"expiry": 24 * 31}):
        assert refusal(**fields) == (422, "invalid_option")
    assert problem(tenant.post("/v1/files", json={})) == (422, "invalid_option")
    assert tenant.read("/v1/files")["data"] == []
    assert set(service.storage.list(files.FILES)) <= before


def test_a_signed_url_is_recognised_behind_a_proxy_and_never_fetched(mistral):
    signed = urlsplit(mistral.files.get_signed_url(file_id=upload(mistral).id, expiry=1).url)

    with WebPeer() as proxy:
        url = f"{proxy.url}/ocr{signed.path}?{signed.query}"
        result = mistral.ocr.process(model="mistral-ocr-2505", document=at_url(url))

    assert (result.pages[0].markdown, proxy.calls) == (text_of(1), [])


def test_a_signed_url_opens_one_file_without_a_key_until_it_expires(mistral, tenant, service):
    file, other = upload(mistral), upload(mistral)
    path = mistral.files.get_signed_url(file_id=file.id).url.removeprefix(tenant.url)
    vault = Vault(service.env["PAGEMILL_SECRET_KEY"])
    expired = signed_path(vault, authenticate(service.database, tenant.key), file.id, -timedelta(1))

    assert tenant.get(path, headers={"Authorization": None}).content == DOCUMENT
    for wrong in (path.replace(file.id, other.id), path.replace(".", ".9", 1), f"/{expired}"):
        assert problem(tenant.get(wrong)) == (404, "not_found")
        reply = tenant.post("/v1/ocr", json={"document": at_url(tenant.url + wrong)})
        assert problem(reply) == (404, "not_found")
    mistral.files.delete(file_id=file.id)
    assert problem(tenant.get(path)) == (404, "not_found")


def test_another_tenant_cannot_tell_that_a_file_exists(mistral, stranger):
    file_id = upload(mistral).id
    url = mistral.files.get_signed_url(file_id=file_id).url
    part = {"type": "file", "file": {"file_id": file_id}}

    replies = [
        *(stranger.get(f"/v1/files/{file_id}{end}") for end in ("", "/url", "/content")),
        stranger.delete(f"/v1/files/{file_id}"),
        stranger.post("/v1/ocr", json={"document": {"file_id": file_id}}),
        stranger.post("/v1/ocr", json={"document": at_url(url)}),
        stranger.post("/v1/chat/completions", json={"messages": user_says(part)}),
        stranger.get(f"/v1/files/{new_id('file')}"),
    ]

    assert {problem(reply) for reply in replies} == {(404, "not_found")}
    assert len({reply.text for reply in replies}) == 1
    assert stranger.read("/v1/files")["data"] == []
    assert mistral.files.retrieve(file_id=file_id).id == file_id


def test_deleting_a_file_harms_no_job(mistral, tenant, model, release, meanwhile):
    file = upload(mistral)
    call = meanwhile(mistral.ocr.process, model=None, document={"file_id": file.id})
    (job,) = wait_until(lambda: jobs_of(tenant))

    mistral.files.delete(file_id=file.id)
    release.set()

    assert call.result().pages[0].markdown == text_of(1)
    assert tenant.get(f"/v1/jobs/{job['id']}/pages/1/image").ok


def test_a_coordinator_removes_an_expired_file_with_its_object(openai, tenant, service):
    after = {"anchor": "created_at", "seconds": 1}
    file = openai.files.create(file=("a", DOCUMENT), purpose="vision", expires_after=after)

    wait_until(
        lambda: not service.database.row("SELECT 1 FROM files WHERE public_id = :id", id=file.id)
    )

    assert not is_stored(service, file.id)
    assert problem(tenant.get(f"/v1/files/{file.id}")) == (404, "not_found")


def test_an_object_without_a_row_is_swept_only_after_the_grace_period(mistral, service):
    recorded, orphan = upload(mistral).id, new_id("file")
    for name in (orphan, "of-a-later-release"):
        service.storage.put(files.file_key(name), DOCUMENT, "image/tiff")

    def sweep(grace_seconds):
        settings = SimpleNamespace(orphan_grace_seconds=grace_seconds)
        services = SimpleNamespace(
            database=service.database, storage=service.storage, settings=settings
        )
        FileSweep(services).step()
        return [is_stored(service, name) for name in (recorded, orphan, "of-a-later-release")]

    assert sweep(3600) == [True, True, True]
    assert wait_until(lambda: sweep(0.001) == [True, False, True])


def test_an_upload_that_the_sweep_may_have_taken_is_never_recorded(tenant, service):
    file_id = new_id("file")

    with pytest.raises(Unavailable):
        files.record_file(
            service.database,
            tenant.id,
            file_id,
            StoredSource(files.file_key(file_id), "digest", 1, "image/tiff"),
            filename="late",
            purpose="ocr",
            lifetime=timedelta(1),
            deadline=current_time(service.database),
        )

    assert tenant.read("/v1/files")["data"] == []
