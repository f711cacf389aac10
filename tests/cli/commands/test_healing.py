"""`pagemill convert` against a service that has lost objects."""

import os

import pytest

from tests.support.damage import lose_source, lose_text
from tests.support.files import pages_read, write
from tests.support.numbered_pages import expected_markdown, numbered_document

pytestmark = pytest.mark.usefixtures("client")


@pytest.mark.parametrize("has_source", [pytest.param(True, marks=pytest.mark.slow), False])
def test_convert_gets_a_lost_page_back_in_one_run(command, client, service, model, has_source):
    write({"a.tif": numbered_document(2) + os.urandom(16)})
    assert command("convert", "a.tif").status == 0
    (job,) = client.jobs()
    lose_text(service, job.id, 2)
    if not has_source:
        lose_source(service, job.id)

    for _ in range(2):
        ran = command("convert", "a.tif")
        assert (ran.status, ran.out) == (0, expected_markdown([1, 2]))

    assert pages_read(model) == [1, 2, 2]
    assert len(list(client.jobs())) == (1 if has_source else 2)


@pytest.mark.slow
def test_convert_retries_a_job_that_the_service_has_given_up_healing(command, client, service):
    write({"a.tif": numbered_document(1)})
    assert command("convert", "a.tif").status == 0
    (job,) = client.jobs()
    service.database.rows("UPDATE jobs SET healings = 100 WHERE public_id = :id", id=job.id)
    lose_text(service, job.id, 1)

    ran = command("convert", "a.tif")

    assert (ran.status, ran.out) == (0, expected_markdown([1]))
