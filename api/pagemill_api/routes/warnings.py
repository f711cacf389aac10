"""The pages of a job that call for a person."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from fastapi import APIRouter

from pagemill_api.context import OwnJob, RequestContext
from pagemill_api.healing import read_healed
from pagemill_api.listing import Listing, Paging
from pagemill_api.problems import problems
from pagemill_core import results
from pagemill_core.exports.json import page_findings
from pagemill_core.ledger.jobs.job_reads import StoredJob
from pagemill_core.ledger.jobs.warned_pages import warned_page_numbers
from pagemill_core.ledger.pages.page_reads import find_page
from pagemill_core.resources import PageFindings

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["results"], responses=problems(404))


@router.get("/warnings")
async def list_warned_pages(
    context: RequestContext, stored: OwnJob, window: Paging
) -> Listing[PageFindings]:
    """The warned pages in order, with their findings and without their text."""
    database = context.database

    def read(stored: StoredJob) -> Listing[PageFindings]:
        after, limit = window.cursor or 0, window.limit + 1
        numbers = warned_page_numbers(database, stored.row, after=after, limit=limit)
        rows = [find_page(database, stored.row, number) for number in numbers]
        with ThreadPoolExecutor(results.PARALLEL_READS) as reads:
            pages = list(reads.map(partial(results.read_page, context.storage), rows))
        return window.listing(pages, page_findings, lambda page: page.summary.number)

    return await read_healed(context, stored, read)
