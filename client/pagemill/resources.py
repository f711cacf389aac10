"""What the service returns. A newer service may add fields, which are kept, and new codes."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

FINAL = frozenset({"succeeded", "partial", "failed", "cancelled"})

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the upright page."""

_ONLY_WHERE_KNOWN = Field(exclude_if=lambda value: value is None)


class Resource(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Reason(Resource):
    code: str
    detail: str


class Usage(Resource):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    inference_seconds: float = 0


class PageCounts(Resource):
    total: int | None = None
    """None until the document is split."""
    pending: int = 0
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0
    warned: int = 0
    """Part of `succeeded`."""

    @property
    def done(self) -> int:
        return self.succeeded + self.failed + self.cancelled


class Work(Resource):
    """What jobs and batches have in common."""

    id: str
    status: str
    revision: int
    reference: str | None
    model: str
    priority: str
    metadata: dict[str, Any]
    error: Reason | None
    waiting_for: Reason | None = None
    page_counts: PageCounts
    usage: Usage
    created_at: datetime
    finished_at: datetime | None
    expires_at: datetime | None

    @property
    def is_final(self) -> bool:
        return self.finished_at is not None


SomeWork = TypeVar("SomeWork", bound=Work)


class Finding(Resource):
    code: str
    detail: str
    bbox: Box | None = None
    read: str | None = None
    """What the model read there. None for a passage that it left out."""
    expected: str | None = None
    """What the text layer or the second reader has there. None for an invented passage."""


class Export(Resource):
    format: str
    error: Reason | None = None
    """Why it could not be written."""
    findings: list[Finding] = []
    """How it differs from the source."""


class Extraction(Resource):
    model: str
    status: str
    error: Reason | None = None
    attempts: int = 0
    warned: int = 0
    """How many findings its fields have."""


class Job(Work):
    filename: str | None
    batch: str | None
    eta_seconds: int | None
    started_at: datetime | None
    page_selection: str | None = None
    """The option `pages`; None for the whole document."""
    retry_error: Reason | None = None
    """Why pages of the latest retry kept their earlier reading."""
    exports: list[Export] = []
    extraction: Extraction | None = None
    """None without a `schema`."""


class JobCounts(Resource):
    total: int
    queued: int
    running: int
    succeeded: int
    partial: int
    failed: int
    cancelled: int


class Batch(Work):
    prefix: str | None
    output: str | None
    inputs: int | None
    """None while the prefix is being listed."""
    skipped: int
    progress: float
    """From 0 to 1."""
    job_counts: JobCounts


class SkippedInput(Resource):
    name: str
    code: str
    detail: str


class Cell(Resource):
    """Rows and columns count from 0."""

    row: int
    column: int
    rowspan: int
    colspan: int
    header: bool
    text: str


class Block(Resource):
    """A heading also has `level`, a table `cells`, and code that names one a `language`."""

    type: str
    markdown: str
    bbox: Box | None = None
    confidence: Annotated[float | None, _ONLY_WHERE_KNOWN] = None
    """From 0 to 1, where the block could be checked."""
    level: Annotated[int | None, _ONLY_WHERE_KNOWN] = None
    cells: Annotated[list[Cell] | None, _ONLY_WHERE_KNOWN] = None
    language: Annotated[str | None, _ONLY_WHERE_KNOWN] = None


class Word(Resource):
    text: str
    bbox: Box
    confidence: float | None = None
    """From 0 to 1. None for a PDF's own text."""


class Line(Resource):
    text: str
    bbox: Box
    words: list[Word]
    source: str
    """`text_layer` or `line_reader`."""
    confidence: float | None = None
    bold: bool | None = None
    """None where the source does not tell."""
    latex: str | None = None
    """Where the line is a displayed equation."""
    rotation: int = 0
    """The clockwise degrees that would turn this line upright."""


class Section(Resource):
    title: str
    level: int
    page: int
    bbox: Box | None = None
    sections: list["Section"]


class PageSummary(Resource):
    number: int
    status: str
    part: str | None = None
    """Inside a container, the name of the file that it comes from."""
    error: Reason | None
    retry_error: Reason | None = None
    """Why the page kept its earlier reading."""
    warnings: list[str]
    method: str | None
    model: str
    attempts: int
    rotation: int
    agreement: float | None
    checked_by: str | None = None
    """`text_layer`, `sample` or `full`. None if nothing could check the reading."""
    confidence: float | None = None
    """From 0 to 1."""
    worker: str | None
    original_size: tuple[int, int] | None
    sent_size: tuple[int, int] | None
    usage: Usage


class PageFindings(PageSummary):
    findings: list[Finding] = []


class Page(PageFindings):
    markdown: str | None
    blocks: list[Block]


class PageBox(Resource):
    page: int
    bbox: Box


class Chunk(Resource):
    index: int
    markdown: str
    headings: list[str]
    """Those that it stands under, from the outermost."""
    pages: list[int]
    boxes: list[PageBox]
    warnings: list[str]
    """Its pages' warnings, and the codes of their errors."""
    part: str | None = None


class FieldSource(Resource):
    page: int
    bbox: Box | None = None
    text: str


class FieldValue(Resource):
    pointer: str
    value: Any
    grounded: bool | None
    """Whether the document prints the value. None for one that cannot be looked up."""
    sources: list[FieldSource]


class FieldFinding(Resource):
    code: str
    pointer: str
    detail: str


class Fields(Resource):
    data: Any
    """An instance of the schema, if that is a Pydantic class."""
    fields: list[FieldValue]
    findings: list[FieldFinding]
    """What calls for a person."""

    def __getitem__(self, pointer: str) -> FieldValue:
        return {each.pointer: each for each in self.fields}[pointer]


class UploadToken(Resource):
    id: str
    token: str
    expires_at: datetime


class Event(Resource):
    id: int
    type: str
    page: int | None = None
    reason: str | None = None
    warnings: list[str] = []
    """Of `page.succeeded`, unless the page has been read again since."""
    timestamp: datetime | None = None


class Model(Resource):
    name: str
    description: str
    weights: str
    licence: str
    takes_prompt: bool
    default: bool
    workers: int
    slots: int
    waiting_pages: int
    running_pages: int
    reads_pages: bool = True
    extracts: bool = False
    backlog_seconds: int | None = None


class Webhook(Resource):
    id: str
    """The same on every attempt to deliver it."""
    type: str
    timestamp: datetime
    data: dict[str, Any]
    warnings: dict[str, str] = {}
    """Of a job: each warning's pages, as the option `pages` takes them."""

    @property
    def job(self) -> Job | None:
        return Job.model_validate(self.data) if self.type.startswith("job.") else None

    @property
    def batch(self) -> Batch | None:
        return Batch.model_validate(self.data) if self.type.startswith("batch.") else None


@dataclass(frozen=True, slots=True)
class Document:
    markdown: str
    job: Job
    warnings: dict[int, list[str]] = field(default_factory=dict, hash=False)
    """The codes of each warned page, by its number."""
    fields: Fields | None = field(default=None, hash=False)
    """With a `schema`."""

    def __str__(self) -> str:
        return self.markdown
