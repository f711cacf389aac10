import os
import subprocess
import sys

import pytest

from pagemill_core.disks import Disks
from pagemill_core.storage.errors import DiskFull
from tests.support.disks import MIB, fill, tmpfs


@pytest.fixture
def disk(tmp_path):
    with tmpfs(tmp_path / "disk", 32) as path:
        yield path


def test_writes_on_their_way_count_against_the_room(disk):
    disks = Disks([disk], reserve=8 * MIB)
    with disks.writing(20 * MIB):
        with pytest.raises(DiskFull, match=str(disk)), disks.writing(9 * MIB):
            pass
        with pytest.raises(DiskFull):
            disks.admit(5 * MIB)
    disks.admit(24 * MIB)


def test_a_write_during_which_something_else_fills_the_disk_is_not_acknowledged(disk):
    with pytest.raises(DiskFull), Disks([disk], reserve=None).writing(MIB):
        fill(disk, leaving=0)


def test_a_disk_without_inodes_is_full(disk):
    subprocess.run(["mount", "-o", "remount,nr_inodes=4", disk], check=True)
    with pytest.raises(DiskFull):
        Disks([disk], reserve=None).admit(0)


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_than_garages_can_sync_its_journal_as_in_compose(servers):
    code = f"""
import os, pathlib
from pagemill_core.disks import sync_journal
os.chdir({str(servers.s3.journal.parent)!r})
os.setuid(10001)
journal = pathlib.Path({servers.s3.journal.name!r})
assert journal.exists()
sync_journal(journal)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
