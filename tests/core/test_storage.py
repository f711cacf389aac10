"""A store that misbehaves. The real one is used by every test of the service."""

import boto3
import pytest

from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.connection import S3Connection
from pagemill_core.storage.errors import StorageUnavailable

CONTENT = bytes(range(256)) * 40
READS = {
    "whole": lambda storage: storage.get("object"),
    "streamed": lambda storage: b"".join(storage.open("object").chunks),
}


@pytest.fixture
def storage(peer):
    session = boto3.Session("key", "secret", region_name="us-east-1")
    return Storage(S3Connection(peer.url, session), "bucket")


def cut_off_after(length):
    return lambda handler: handler.answer(200, CONTENT[:length], Content_Length=len(CONTENT))


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("length", [0, 1000, len(CONTENT) - 1])
def test_a_reply_that_is_cut_off_is_an_outage_and_never_the_object(storage, peer, length, read):
    peer.routes["/bucket/object"] = cut_off_after(length)

    with pytest.raises(StorageUnavailable):
        READS[read](storage)


def test_a_small_object_is_asked_for_again_after_one_broken_reply(storage, peer):
    replies = iter([cut_off_after(1000), cut_off_after(len(CONTENT))])
    peer.routes["/bucket/object"] = lambda handler: next(replies)(handler)

    assert storage.get("object") == CONTENT


@pytest.mark.parametrize("header", ["x_amz_meta_note", "X_Amz_Meta_Note"])
def test_notes_are_found_however_their_headers_are_spelt(storage, peer, header):
    peer.routes["/bucket/object"] = lambda handler: handler.answer(200, **{header: "Kept"})

    assert storage.notes("object") == {"note": "Kept"}


def test_a_listing_goes_on_past_stretches_without_a_key(storage, peer):
    more = "<IsTruncated>true</IsTruncated><NextContinuationToken>on</NextContinuationToken>"
    key = "<Contents><Key>a</Key><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
    replies = (f"<ListBucketResult>{body}</ListBucketResult>" for body in (more, more, key))
    peer.routes["/bucket"] = lambda handler: handler.answer(200, next(replies).encode())

    assert [key for key, _ in storage.list("")] == ["a"]
    assert "continuation-token=on" in peer.calls[-1].path
