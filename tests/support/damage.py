"""The ways in which a stored object goes bad."""

import hashlib
import os

_BLOCK_BYTES = 1024 * 1024
# Garage keeps a smaller object in its index, and has no block for it.
SMALLEST_WITH_BLOCK = 3073


def _rewritten(change):
    def damage(deployment, key):
        storage = deployment.storage
        storage.put(key, change(storage.get(key)), "application/octet-stream")

    return damage


def _flip(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 0xFF]) + data[middle + 1 :]


def remove(deployment, key):
    deployment.storage.delete([key])


def empty_block(deployment, key):
    """What a full disk does to Garage: the object is listed, and its last block has no bytes."""
    data = deployment.storage.get(key)
    block = data[(len(data) - 1) // _BLOCK_BYTES * _BLOCK_BYTES :]
    name = hashlib.blake2b(block).hexdigest()[:64]
    path = deployment.servers.postgres.directory.path / "s3/data" / name[:2] / name[2:4] / name
    os.truncate(path, 0)


DAMAGES = {
    "missing": remove,
    "empty": _rewritten(lambda data: b""),
    "short": _rewritten(lambda data: data[: len(data) // 2]),
    "corrupt": _rewritten(_flip),
    "empty block": empty_block,
}


def key_of(deployment, job_id, part):
    """The newest of the job's objects whose key holds `part`."""
    listed = deployment.storage.list(f"jobs/{job_id}/")
    return max((time, key) for key, time in listed if part in key)[1]


def lose(deployment, job_id, *parts, how="missing"):
    for part in parts:
        DAMAGES[how](deployment, key_of(deployment, job_id, part))


def lose_text(deployment, job_id, number, how="missing"):
    """Of one page of a final job, with the result that holds a copy of it."""
    lose(deployment, job_id, f"/pages/{number}-", how=how)
    deployment.storage.delete([key for key in deployment.objects(job_id) if "/result-" in key])


def lose_source(deployment, job_id, how="missing"):
    """With the node's copy of it."""
    job = deployment.database.one("SELECT source_digest FROM jobs WHERE public_id = :id", id=job_id)
    (deployment.directory / "cache/sources" / job.source_digest).unlink(missing_ok=True)
    lose(deployment, job_id, "/source-", how=how)
