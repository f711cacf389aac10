"""Objects that go to the real store in parts."""

import random

import pytest

from pagemill_core.storage.bucket import Guard
from pagemill_core.storage.errors import DiskFull
from pagemill_core.storage.upload import PART_BYTES, Upload


@pytest.fixture
def storage(deploy):
    return deploy().storage


class RefusingOnePart(Guard):
    def __init__(self, number):
        self._left = number

    def writing(self, size):
        self._left -= bool(size)
        if size and not self._left:
            raise DiskFull("for one part")
        return super().writing(size)


@pytest.mark.parametrize("size", [PART_BYTES - 1, 2 * PART_BYTES, 3 * PART_BYTES + 5])
def test_an_object_comes_back_whole_however_it_was_written(storage, size):
    chance = random.Random(size)
    data, written = chance.randbytes(size), 0

    with Upload(storage, "object", "text/plain") as upload:
        while written < size:
            length = chance.choice([0, 1, 70_000, PART_BYTES + 1])
            upload.write(data[written : written + length])
            written += length
        upload.finish()

    assert storage.get("object") == data


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_part_that_fails_in_the_background_fails_the_upload_and_leaves_nothing(storage, number):
    def write_three_parts():
        with Upload(storage.guarded_by(RefusingOnePart(number)), "object", "text/plain") as upload:
            upload.write(bytes(2 * PART_BYTES + 1))
            upload.finish()

    with pytest.raises(DiskFull):
        write_three_parts()

    loose = storage.client.list_multipart_uploads(Bucket=storage.bucket, Prefix=storage.root)
    assert (storage.notes("object"), loose.get("Uploads", [])) == (None, [])
