"""The ledger on real Postgres, driven directly: the test plays the API and every process."""

from contextlib import closing

from pagemill_core.ids import new_id
from pagemill_core.ledger import migration
from pagemill_core.ledger.jobs import job_controls, job_reads, stages
from pagemill_core.ledger.pages import leases, page_reads, transitions
from pagemill_core.ledger.pages.claims import Claimant
from pagemill_core.ledger.tenants import accounts
from pagemill_core.postgres.database import Database
from pagemill_core.storage.object_keys import page_key, source_key
from tests.support.deployment import create_database

MODEL = "model"
LEASE = 3600


def migrated_database(servers):
    url = create_database(servers)
    with closing(Database(url)) as database:
        migration.migrate(database)
        database.rows(f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    return url


class Ledger:
    """Starts empty. `messages` holds all that was published."""

    def __init__(self, url):
        self.messages = []
        self.database = Database(url, self.messages.extend, connections=12)
        for table in ("jobs", "tenants", "workers"):
            self.database.rows(f"DELETE FROM {table}")
        self.database.rows("UPDATE deployment SET retention_days = NULL")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.database.close()

    def submit(self, tenant="acme", **columns):
        """Returns the job's row."""
        job_id, tenant_id = new_id("job"), accounts.ensure_tenant(self.database, tenant)
        source = {"source_key": source_key(job_id, 0), "source_digest": "0", "source_bytes": 1}
        new = job_controls.NewJob(
            public_id=job_id, tenant_id=tenant_id, model=MODEL, **source, **columns
        )
        job_controls.create_job(self.database, new)
        return job_reads.find_job(self.database, tenant_id, job_id).row

    def claim_stage(self, stage):
        return stages.claim_stage(self.database, stage, lease_seconds=LEASE)

    def add_job(self, page_count, tenant="acme", **columns):
        """A job that is already split."""
        row = self.submit(tenant, **columns)
        assert stages.record_split(
            self.database, self.claim_stage("split"), [range(1, page_count + 1)]
        )
        return row

    def claimant(self, sidecar="sidecar", model=MODEL):
        return Claimant(
            self.database, model=model, worker="w", sidecar=sidecar, lease_seconds=LEASE
        )

    def finish(self, claim, **record):
        key = page_key(claim.job_id, claim.number, claim.fence)
        fields = {"attempts": 1, "result_key": key, "method": "model", **record}
        return transitions.finish(self.database, claim, transitions.PageRecord(**fields))

    def expire(self, claim):
        """Lets the claim's lease run out, and sweeps."""
        self.database.rows(
            """UPDATE pages SET lease_expires_at = now() - interval '1 s'
               WHERE job_id = :job AND number = :number AND fence = :fence
                 AND status = 'running'""",
            job=claim.job_row,
            number=claim.number,
            fence=claim.fence,
        )
        return leases.expire_leases(self.database)

    def job(self, row):
        with self.database.session() as session:
            return job_reads.read_job(session, row).job

    def pages(self, row):
        return page_reads.list_pages(self.database, row, after=0, limit=100_000)

    def events(self, row):
        return self.database.rows("SELECT * FROM events WHERE job_id = :id ORDER BY number", id=row)
