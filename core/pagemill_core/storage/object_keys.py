"""Where a job's objects lie, relative to the deployment's root in the bucket.

Objects never change: each folder is named for the fence under which it was written. A row records
one key of a folder, and the others lie beside it. No user's text is part of any key.
"""

import re

_KEY = re.compile(
    r"jobs/([^/]+)/(?:pages/(\d{1,9})-\d+|(?:source|result|fields)-\d+|previews)/[^/]+"
)

JOBS = "jobs/"


def job_folder(job_id: str) -> str:
    return f"{JOBS}{job_id}/"


def source_key(job_id: str, fence: int) -> str:
    return f"{job_folder(job_id)}source-{fence}/document"


def page_key(job_id: str, number: int, fence: int) -> str:
    return f"{job_folder(job_id)}pages/{number}-{fence}/page.json.gz"


def lines_key(page_key: str) -> str:
    return folder_of(page_key) + "lines.json.gz"


def figure_key(page_key: str, name: str) -> str:
    return folder_of(page_key) + name


def result_key(job_id: str, fence: int) -> str:
    return f"{job_folder(job_id)}result-{fence}/document.md"


def result_pages_key(result_key: str) -> str:
    return folder_of(result_key) + "pages.json"


def result_pdf_key(result_key: str) -> str:
    return folder_of(result_key) + "document.pdf"


def fields_key(job_id: str, fence: int) -> str:
    return f"{job_folder(job_id)}fields-{fence}/fields.json.gz"


def preview_key(job_id: str, number: int, fence: int) -> str:
    """All of a job's previews share a folder, which lasts as long as the job."""
    return f"{job_folder(job_id)}previews/{number}-{fence}.jpg"


def folder_of(key: str) -> str:
    return key.rpartition("/")[0] + "/"


def owner_of(key: str) -> tuple[str, int | None] | None:
    """The job and page. None for a key of another form, which a later release may have written."""
    match = _KEY.fullmatch(key)
    return match and (match[1], int(match[2]) if match[2] else None)
