"""Which routes a key's scope or an upload token reaches. A route that is not named here is shut."""

from collections.abc import Mapping

from pagemill_core.errors import Forbidden
from pagemill_core.ledger.tenants.keys import Caller

SUBMISSIONS = frozenset({"submit_job", "submit_batch", "upload_file"})
CONVERSIONS = frozenset({"mistral_ocr", "chat_completion", "open_webui_process"})
"""These submit a document and answer with its text."""

_JOB_STATUS = frozenset({"get_job", "stream_events", "list_pages"})
_JOB_RESULTS = frozenset(
    {
        *("get_markdown", "get_json", "get_outline", "get_text", "get_chunks", "get_fields"),
        *("get_pdf", "get_hocr", "get_alto", "get_source", "list_warned_pages"),
        *("get_page", "get_page_lines", "get_page_image", "get_figure"),
    }
)
_STATUS = _JOB_STATUS | {"get_batch", "list_models"}
# Not the delivery logs or signed URLs: those hold credentials.
_READING = frozenset(
    {
        *("list_jobs", "list_batches", "list_skipped", "get_batch_fields", "get_usage"),
        *("list_files", "get_file", "get_file_content"),
    }
)
_ROUTES = {
    "submit": _STATUS | SUBMISSIONS | {"create_upload_token"},
    "read": _STATUS | _JOB_RESULTS | _READING,
}


def require_access(caller: Caller, route: str, path: Mapping[str, str]) -> None:
    """A token never reaches what its maker's key does not."""
    if token := caller.token:
        is_own_job = route in _JOB_STATUS | _JOB_RESULTS and path["job_id"] == token.job
        if not (route == "submit_job" or is_own_job):
            raise Forbidden("An upload token submits one job, and follows that job alone.")
    if caller.scope != "all" and route not in _ROUTES.get(caller.scope, ()):
        whose = "The key that made this token" if token else "This key"
        raise Forbidden(f"{whose} has the scope `{caller.scope}`, which does not allow this.")
