"""The models on offer, and what the caller's tenant has used."""

from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import BaseModel, BeforeValidator, Field

from pagemill_api.context import RequestContext
from pagemill_api.listing import Listing, Paging
from pagemill_core.as_typed import trimmed
from pagemill_core.ledger.fleet.registry import model_loads
from pagemill_core.ledger.tenants.usage import usage_by_model
from pagemill_core.resources import Resource, Usage

router = APIRouter(prefix="/v1", tags=["account"])

Day = Annotated[date, BeforeValidator(trimmed)]


class Model(Resource):
    name: str
    description: str
    weights: str
    licence: str
    takes_prompt: bool
    default: bool
    workers: int = Field(description="Live, with their model loaded.")
    slots: int
    waiting_pages: int
    running_pages: int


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
    model: str
    jobs: int
    pages_succeeded: int
    pages_failed: int


@router.get("/models")
def list_models(context: RequestContext, window: Paging) -> ModelListing:
    default = context.settings.default_model
    models = [
        Model(default=load.name == default, **load._asdict())
        for load in model_loads(context.database)
    ]
    cards = [ModelCard(id=model.name) for model in models]
    return ModelListing(**dict(window.part_of(models)), data=cards)


@router.get("/usage")
def get_usage(
    context: RequestContext, window: Paging, since: Day | None = None, until: Day | None = None
) -> Listing[ModelUsage]:
    """Totals for each model over the jobs submitted on those days (UTC), deleted ones included."""
    rows = usage_by_model(context.database, tenant_id=context.tenant_id, since=since, until=until)
    return window.part_of([ModelUsage.model_validate(row) for row in rows])
