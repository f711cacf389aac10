"""One trace from submit to webhook. Its context rests on the job's row, as tickets name no job."""

from contextlib import AbstractContextManager, nullcontext

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from pagemill_core.errors import SetupError

_propagator = TraceContextTextMapPropagator()
_tracer: trace.Tracer | None = None


def configure_tracing(endpoint: str | None, process: str) -> None:
    if endpoint is None:
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise SetupError("PAGEMILL_OTLP_ENDPOINT needs Pagemill's `tracing` extra.") from None
    global _tracer
    url = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    provider = TracerProvider(resource=Resource.create({"service.name": f"pagemill-{process}"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url)))
    _tracer = provider.get_tracer("pagemill")


def span(name: str, parent: str | None, **attributes: str | int) -> AbstractContextManager[object]:
    if _tracer is None:
        return nullcontext()
    return _tracer.start_as_current_span(
        name,
        context=_propagator.extract({"traceparent": parent}) if parent else None,
        attributes={f"pagemill.{key}": value for key, value in attributes.items()},
        # An exception's message may quote what the user sent.
        record_exception=False,
        set_status_on_exception=False,
    )


def current_trace_parent() -> str | None:
    carrier: dict[str, str] = {}
    _propagator.inject(carrier)
    return carrier.get("traceparent")
