"""A tenant's own place in S3."""

import secrets

from pagemill_core.ledger.tenants import accounts
from pagemill_core.storage.s3_urls import S3Url


class Folder:
    """A prefix outside the service's own bucket."""

    def __init__(self, service, bucket):
        self._service, self._key = service, f"{secrets.token_hex(4)}/"
        self._storage = service.storage.in_bucket(bucket)
        self.url = f"s3://{bucket}/{self._key}"

    def grant(self, tenant, below="", *, write=False):
        prefix = S3Url.parse(self.url + below)
        accounts.grant(self._service.database, tenant.name, prefix, writable=write)

    def put(self, name, data):
        self._storage.put(self._key + name, data, "application/octet-stream")

    def get(self, name):
        return self._storage.get(self._key + name)

    def names(self, below=""):
        return [key.removeprefix(self._key) for key, _ in self._storage.list(self._key + below)]
