"""What the SDKs' `models.list()` reads in GET /v1/models, beside Pagemill's own `items`."""

from typing import Literal

from pydantic import BaseModel


class ModelCard(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "pagemill"
    type: Literal["base"] = "base"
    capabilities: dict[str, bool] = {"ocr": True, "vision": True}
