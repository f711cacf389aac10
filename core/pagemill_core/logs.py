"""One stream of structured lines on standard error, for our own logs and our libraries'."""

import logging
import sys

import structlog
from structlog.typing import Processor

from pagemill_core.settings import NodeSettings

# At lower levels these print request lines, signed headers and SQL parameters.
_TALKATIVE = ("alembic", "boto3", "botocore", "celery", "kombu", "python_multipart", "urllib3")

_audit_log = structlog.wrap_logger(
    None, wrapper_class=structlog.make_filtering_bound_logger(logging.INFO)
)


def audit(**facts: object) -> None:
    """Who did what, at any log level. Give it ids, and nothing that a tenant's user wrote."""
    _audit_log.info("audit", **facts)


def configure_logs(settings: NodeSettings) -> None:
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Plain tracebacks: richer ones show local variables, and so passwords and page text.
        structlog.processors.format_exc_info,
    ]
    renderer: Processor = (
        structlog.processors.JSONRenderer()
        if settings.log_format == "json"
        else structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    )
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared)
    )
    logging.basicConfig(handlers=[handler], level=level, force=True)
    logging.captureWarnings(True)
    for name in _TALKATIVE:
        logging.getLogger(name).setLevel(max(level, logging.WARNING))
