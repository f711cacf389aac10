"""Jobs, batches and pages as users see them, in replies, webhooks and result files."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue

from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line
from pagemill_core.document.page import CheckedBy, Finding
from pagemill_core.document.written import WrittenBlock

JobStatus = Literal["queued", "running", "succeeded", "partial", "failed", "cancelled"]
PageStatus = Literal["pending", "running", "succeeded", "failed", "cancelled"]
Priority = Literal["high", "normal", "low"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
"""The ledger stores the index, so that ascending order serves the most urgent first."""

Time = Annotated[datetime, AfterValidator(lambda time: time.astimezone(UTC))]


class Resource(BaseModel):
    model_config = ConfigDict(
        frozen=True, from_attributes=True, json_schema_serialization_defaults_required=True
    )


class Reason(Resource):
    code: str
    detail: str


class Usage(Resource):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    inference_seconds: Annotated[float, AfterValidator(lambda seconds: round(seconds, 3))] = 0


class PageCounts(Resource):
    total: int | None = Field(description="The selected pages; null until the document is split.")
    pending: int
    running: int
    succeeded: int
    failed: int
    cancelled: int
    warned: int = Field(description="Part of `succeeded`.")


class Export(Resource):
    format: str
    error: Reason | None = Field(None, description="Why it could not be written.")
    findings: list[Finding] = Field(
        default_factory=list, description="How it differs from the source."
    )


class Extraction(Resource):
    model: str
    status: PageStatus
    error: Reason | None
    attempts: int = Field(description="Of its most tried part.")
    warned: int = Field(description="The `findings` of `/fields`, which call for a person.")


class Job(Resource):
    id: str
    status: JobStatus
    revision: int = Field(description="1, and one more for each retry.")
    reference: str | None
    batch: str | None
    filename: str | None
    page_selection: str | None = Field(
        description="The `pages` option as submitted; null for the whole document."
    )
    model: str
    priority: Priority
    metadata: dict[str, Any]
    error: Reason | None
    retry_error: Reason | None = Field(
        description="Why some pages of the latest retry keep their earlier reading."
    )
    waiting_for: Reason | None = Field(description="Why nothing moves.")
    eta_seconds: int | None = Field(description="Until its pages are read; null if unknown.")
    exports: list[Export] = Field(default_factory=list, description="Those that were asked for.")
    extraction: Extraction | None = Field(None, description="Null without a `schema`.")
    page_counts: PageCounts
    usage: Usage
    created_at: Time
    started_at: Time | None
    finished_at: Time | None
    expires_at: Time | None

    @property
    def is_final(self) -> bool:
        return self.finished_at is not None


class JobCounts(Resource):
    total: int
    queued: int
    running: int
    succeeded: int
    partial: int
    failed: int
    cancelled: int


class Batch(Resource):
    id: str
    status: JobStatus
    revision: int
    reference: str | None
    prefix: str | None
    output: str | None
    model: str
    priority: Priority
    metadata: dict[str, Any]
    error: Reason | None
    waiting_for: Reason | None = Field(description="Why nothing moves.")
    inputs: int | None = Field(description="Null while the prefix is being listed.")
    skipped: int = Field(description="Inputs that are no document or were converted before.")
    progress: float = Field(description="From 0 to 1. Each input weighs the same.")
    job_counts: JobCounts = Field(description="Of the inputs that have become jobs so far.")
    page_counts: PageCounts
    usage: Usage
    created_at: Time
    finished_at: Time | None
    expires_at: Time | None


class PageSummary(Resource):
    number: int
    status: PageStatus
    part: str | None = Field(None, description="Inside a container, the name of its file.")
    error: Reason | None
    retry_error: Reason | None = Field(description="Why the page keeps its earlier reading.")
    warnings: list[str]
    method: str | None = Field(description="`model`, `text_layer`, `native`, `cache` or `blank`.")
    model: str
    attempts: int
    rotation: int = Field(description="Clockwise degrees applied to turn the page upright.")
    agreement: float | None = Field(description="With the page's own text, where that is sound.")
    checked_by: CheckedBy | None = Field(None, description="Null if nothing could check it.")
    confidence: float | None = Field(None, description="From 0 to 1.")
    worker: str | None
    original_size: list[int] | None
    sent_size: list[int] | None
    usage: Usage


class PageFindings(PageSummary):
    findings: list[Finding] = Field(default_factory=list, description="What the checks found.")


class Page(PageFindings):
    markdown: str | None = None
    blocks: list[WrittenBlock] = Field(default_factory=list)


class PageLines(Resource):
    number: int
    lines: tuple[Line, ...] = Field(
        description="From the page's own text or the line reader. Empty where neither read it."
    )


class Section(Resource):
    title: str
    level: int = Field(description="From 1 to 6, as in the markdown.")
    page: int
    bbox: Box | None
    sections: list["Section"] = Field(description="Those that stand under it.")


class Outline(Resource):
    sections: list[Section]


class PageBox(Resource):
    page: int
    bbox: Box


class Chunk(Resource):
    index: int = Field(description="From 0.")
    markdown: str
    headings: list[str] = Field(description="Those that it stands under, from the outermost.")
    pages: list[int]
    boxes: list[PageBox]
    warnings: list[str] = Field(description="Its pages' warnings, and their errors' codes.")
    part: str | None


class FieldSource(Resource):
    page: int
    bbox: Box | None = Field(description="Null where the page's words have no place.")
    text: str = Field(description="As the page spells it.")


class FieldValue(Resource):
    pointer: str = Field(description="A JSON Pointer into `data`.")
    value: JsonValue
    grounded: bool | None = Field(
        description="Whether the document holds the value. Null for what cannot be looked up: "
        "null itself, true or false, and a choice from an `enum` that is not printed."
    )
    sources: list[FieldSource] = Field(description="The likeliest first.")


class FieldFinding(Resource):
    code: str
    pointer: str
    detail: str


class Fields(Resource):
    data: JsonValue
    fields: list[FieldValue]
    findings: list[FieldFinding] = Field(description="What calls for a person.")
