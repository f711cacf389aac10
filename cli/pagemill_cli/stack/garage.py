"""The local stack's S3: a Garage cluster of one node."""

import json
import secrets
import subprocess
from pathlib import Path
from typing import Any

from pagemill_cli.stack.child import Child
from pagemill_cli.stack.directory import DataDirectory, write_private
from pagemill_cli.stack.probe import http_status
from pagemill_core.errors import SetupError
from pagemill_core.ports import LOOPBACK

REGION = "us-east-1"
# glibc would hand each block's buffers back to the kernel, and fault them in for the next.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "4194304", "MALLOC_TRIM_THRESHOLD_": "16777216"}
CONFIGURATION = """\
# Written anew at each start.
metadata_dir = "metadata"
data_dir = "data"
replication_factor = 1
# Both fsyncs are off by default. With them a power cut leaves the store consistent. SQLite could
# still forget its latest commits, so Pagemill syncs its journal after each write.
db_engine = "sqlite"
metadata_fsync = true
data_fsync = true
# Nearly every stored byte belongs to a PDF or an image, which is compressed already.
compression_level = "none"
rpc_bind_addr = "{host}:{rpc_port}"
rpc_public_addr = "{host}:{rpc_port}"
rpc_secret = "{rpc_secret}"

[s3_api]
api_bind_addr = "{host}:{port}"
s3_region = "{region}"
"""


class Garage(Child):
    # It would wait ten seconds for idle connections. What it has acknowledged is written.
    stop_seconds = 1

    def __init__(self, directory: DataDirectory, programs: Path) -> None:
        self._port = directory.port("s3")
        self.url = f"http://{LOOPBACK}:{self._port}"
        self.access_key = directory.secret("s3_access_key", lambda: f"GK{secrets.token_hex(12)}")
        self.secret_key = directory.secret("s3_secret_key")
        self._home = directory.path / "s3"
        self.journal = self._home / "metadata/db.sqlite-wal"
        self._home.mkdir(mode=0o700, exist_ok=True)
        configuration = CONFIGURATION.format(
            host=LOOPBACK,
            port=self._port,
            rpc_port=directory.port("s3_rpc"),
            rpc_secret=directory.secret("s3_rpc"),
            region=REGION,
        )
        write_private(self._home / "garage.toml", configuration)
        self._program = [str(programs / "garage"), "--config", "garage.toml"]
        # At its default level Garage logs every request, signed URLs included.
        self._environment = {"RUST_LOG": "warn", "NO_COLOR": "1", **_KEEP_FREED_MEMORY}
        command = [*self._program, "server"]
        super().__init__("s3", directory, command, environment=self._environment, cwd=self._home)

    def is_ready(self) -> bool:
        return http_status(self._port, "/") is not None

    def create_bucket(self, name: str) -> None:
        """Each step is skipped when done, so an interrupted first start is finished by the next."""
        self._assign_storage()
        if all(key["id"] != self.access_key for key in self._call("ListKeys")):
            self._call("ImportKey", accessKeyId=self.access_key, secretAccessKey=self.secret_key)
        named = (bucket for bucket in self._call("ListBuckets") if name in bucket["globalAliases"])
        bucket = next(named, None) or self._call("CreateBucket", globalAlias=name)
        self._call(
            "AllowBucketKey",
            bucketId=bucket["id"],
            accessKeyId=self.access_key,
            permissions={"read": True, "write": True, "owner": True},
        )

    def _assign_storage(self) -> None:
        status = self._call("GetClusterStatus")
        if status["layoutVersion"] == 0:
            # The capacity only weighs nodes against each other. It is not a quota.
            role = {"id": status["nodes"][0]["id"], "zone": "local", "capacity": 10**12, "tags": []}
            self._call("UpdateClusterLayout", roles=[role])
            self._call("ApplyClusterLayout", version=1)

    def _call(self, endpoint: str, **payload: object) -> Any:
        result = subprocess.run(
            [*self._program, "json-api", endpoint, "-"],
            input=json.dumps(payload or None),
            cwd=self._home,
            env=self._environment,
            capture_output=True,
            text=True,
        )
        if result.returncode != 0:
            raise SetupError(f"Garage refused {endpoint}: {result.stderr.strip()}")
        return json.loads(result.stdout)
