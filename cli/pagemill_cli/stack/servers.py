"""The three servers that Pagemill stands on, and the settings that lead to them."""

import os
from pathlib import Path

from pagemill_cli.stack.directory import DataDirectory
from pagemill_cli.stack.garage import REGION, Garage
from pagemill_cli.stack.postgres import Postgres
from pagemill_cli.stack.redis import Redis

BUCKET = "pagemill"


class Servers:
    def __init__(self, directory: DataDirectory, programs: Path) -> None:
        self.postgres = Postgres(directory, programs)
        self.redis = Redis(directory, programs)
        self.s3 = Garage(directory, programs)
        self.children = [self.postgres, self.redis, self.s3]
        disks = (directory.path / "s3", directory.path / "postgres")
        self.env = {
            "PAGEMILL_DATABASE_URL": self.postgres.url,
            "PAGEMILL_REDIS_URL": self.redis.url,
            "PAGEMILL_S3_BUCKET": BUCKET,
            "PAGEMILL_S3_ENDPOINT_URL": self.s3.url,
            "PAGEMILL_S3_JOURNAL_FILE": str(self.s3.journal),
            "PAGEMILL_DATA_DISKS": os.pathsep.join(map(str, disks)),
            "PAGEMILL_SECRET_KEY": directory.secret("secret_key"),
            "AWS_ACCESS_KEY_ID": self.s3.access_key,
            "AWS_SECRET_ACCESS_KEY": self.s3.secret_key,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self) -> None:
        # Postgres comes last: the others start while its first run builds the cluster.
        for server in reversed(self.children):
            server.spawn()
        self.s3.wait_until_ready()
        self.s3.create_bucket(BUCKET)
        self.redis.wait_until_ready()
        self.postgres.wait_until_ready()
