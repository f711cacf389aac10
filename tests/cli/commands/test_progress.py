"""The rate and the time left."""

from pagemill.resources import Job, PageCounts
from pagemill_cli.bulk.tally import Tally
from pagemill_cli.commands.progress import describe


def job(id, total, succeeded=0):
    return Job.model_construct(id=id, page_counts=PageCounts(total=total, succeeded=succeeded))


def test_the_pace_leaves_out_pages_of_an_earlier_run_and_unopened_files_count_as_average():
    now = 0
    tally = Tally(3, clock=lambda: now)
    tally.begin(job("a", 100, succeeded=60))
    tally.begin(job("b", None))
    assert describe(tally, "file") == "0/3 files, 60/~300 pages"

    now = 10
    tally.end(job("a", 100, succeeded=100))
    tally.update(job("b", 500))
    assert describe(tally, "file") == "1/3 files, 100/~900 pages, 4.0 pages/s, 3 min 20 s left"


def test_the_pace_is_that_of_the_last_minute():
    now = 0
    tally = Tally(1, clock=lambda: now)
    tally.begin(job("a", 2000))
    for step in range(30):
        now = 10 * step + 1
        tally.update(job("a", 2000, succeeded=1000 + step))

    assert describe(tally, "file") == "1,029/2,000 pages, 10.0 s/page, 2 h 41 min left"
