"""Postgres and Garage on a real ext4, of which only what they synced is kept."""

import subprocess

import pytest

from pagemill_core.storage.object_keys import source_key
from tests.support.deployment import Deployment
from tests.support.disks import ext4, new_ext4_image
from tests.support.documents import text_image
from tests.support.numbered_pages import numbered_document
from tests.support.servers import running_servers

pytestmark = pytest.mark.slow


@pytest.mark.timeout(400)
def test_every_upload_that_was_acknowledged_survives(tmp_path):
    image, after_the_cut = new_ext4_image(tmp_path / "disk", 400), tmp_path / "disk after the cut"
    # Garage keeps a small object in its index, and a larger one in blocks of its own.
    documents = [text_image("Small", size=(200, 80)), numbered_document(3), numbered_document(4)]

    with (
        ext4(tmp_path / "before", image) as disk,
        running_servers(disk / "data") as servers,
        Deployment(servers, tmp_path) as site,
    ):
        site.start_api()
        site.wait_for_api()
        tenant, database = site.new_tenant(), site.env["PAGEMILL_DATABASE_URL"].rpartition("/")[2]
        subprocess.run(["sync", "--file-system", disk], check=True)
        jobs = [tenant.submit(document) for document in documents]
        for process in (servers.s3, servers.postgres):
            process.kill()
        subprocess.run(["cp", "--sparse=always", image, after_the_cut], check=True)

    with ext4(tmp_path / "after", after_the_cut) as disk, running_servers(disk / "data") as servers:
        url = f"{servers.postgres.url.rpartition('/')[0]}/{database}"
        with Deployment(servers, tmp_path, database_url=url) as site:
            recorded = site.database.rows("SELECT public_id FROM jobs ORDER BY id")
            assert [row.public_id for row in recorded] == jobs
            assert [site.storage.get(source_key(job, 0)) for job in jobs] == documents
