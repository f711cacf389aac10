"""The models on offer, and what the caller's tenant has used."""

from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, BeforeValidator, Field

from pagemill_api.context import RequestContext
from pagemill_api.listing import Listing, Paging
from pagemill_core.as_typed import trimmed
from pagemill_core.document.written import OMITTED_IF_NULL
from pagemill_core.ledger.fleet.registry import model_loads
from pagemill_core.ledger.tenants.usage import breakdowns, usage_by_model
from pagemill_core.resources import Resource, Usage

router = APIRouter(prefix="/v1", tags=["account"])

Day = Annotated[date, BeforeValidator(trimmed)]


class Model(Resource):
    name: str
    description: str
    weights: str
    licence: str
    takes_prompt: bool
    reads_pages: bool
    extracts: bool = Field(description="Whether it can be an `extraction_model`.")
    default: bool
    workers: int = Field(description="Live, with their model loaded.")
    slots: int
    waiting_pages: int
    running_pages: int
    backlog_seconds: int | None = Field(description="Until those are read; null if unknown.")


class ModelCard(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "pagemill"
    type: Literal["base"] = "base"
    capabilities: dict[str, bool] = {"ocr": True, "vision": True}


class ModelListing(Listing[Model]):
    object: Literal["list"] = "list"
    data: list[ModelCard] = Field(description="The same models, for OpenAI's and Mistral's SDKs.")


class ModelUsage(Usage):
    day: Annotated[date | None, OMITTED_IF_NULL] = None
    model: str
    method: Annotated[str | None, OMITTED_IF_NULL] = None
    jobs: Annotated[int | None, OMITTED_IF_NULL] = Field(None, description="Absent by method.")
    pages_succeeded: int
    pages_failed: int


@router.get("/models")
def list_models(context: RequestContext, window: Paging) -> ModelListing:
    default, forecast = context.settings.default_model, context.estimates.forecast()
    models = [
        Model(
            default=load.name == default,
            backlog_seconds=forecast.backlog_seconds(load.name),
            **load._asdict(),
        )
        for load in model_loads(context.database)
    ]
    cards = [ModelCard(id=model.name) for model in models if model.reads_pages]
    return ModelListing(**dict(window.part_of(models)), data=cards)


@router.get("/usage")
def get_usage(
    context: RequestContext,
    window: Paging,
    since: Day | None = None,
    until: Day | None = None,
    by: Annotated[str, Query(description="`day`, `method`, or both with a comma.")] = "",
) -> Listing[ModelUsage]:
    """Totals for each model over the jobs submitted on those days (UTC), deleted ones included."""
    rows = usage_by_model(
        context.database, tenant_id=context.tenant_id, since=since, until=until, by=breakdowns(by)
    )
    return window.part_of([ModelUsage.model_validate(row) for row in rows])
