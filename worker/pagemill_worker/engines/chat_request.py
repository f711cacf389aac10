"""The body of a chat completion request, which is an engine's prompt."""

import base64
import io
from typing import Annotated, Literal

from PIL import Image, UnidentifiedImageError
from pydantic import BaseModel, Field

MAX_PIXELS = 64_000_000


class BadPrompt(Exception):
    """The request is at fault: the client gets this message with status 400."""

    def __init__(self, message: str, parameter: str | None = None) -> None:
        super().__init__(message)
        self.parameter = parameter


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class ImageUrl(BaseModel):
    url: str


class ImagePart(BaseModel):
    type: Literal["image_url"]
    image_url: ImageUrl


class Message(BaseModel):
    role: str
    content: list[Annotated[TextPart | ImagePart, Field(discriminator="type")]] | str

    def parts(self) -> list[str | Image.Image]:
        """Text and RGB images. It decodes them, so it does not belong on the event loop."""
        if isinstance(self.content, str):
            return [self.content]
        return [p.text if p.type == "text" else _image(p.image_url.url) for p in self.content]


class StreamOptions(BaseModel):
    include_usage: bool = False


class ResponseFormat(BaseModel):
    type: str


class Prompt(BaseModel):
    """Other servers' extra fields are ignored, as vLLM ignores those that it does not know."""

    model: str | None = None
    messages: list[Message] = Field(min_length=1)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    repetition_penalty: float | None = Field(None, gt=0)
    skip_special_tokens: bool = True
    response_format: ResponseFormat | None = None
    languages: list[str] = Field([], max_length=100)
    """For the CPU engine."""
    stream: bool | None = False
    stream_options: StreamOptions | None = None

    @property
    def token_limit(self) -> int | None:
        """None allows what is left of the context."""
        return self.max_completion_tokens or self.max_tokens

    def images(self) -> list[Image.Image]:
        return [p for message in self.messages for p in message.parts() if not isinstance(p, str)]


def _image(url: str) -> Image.Image:
    head, _, payload = url.partition(",")
    if not (head.startswith("data:") and head.endswith(";base64")):
        raise BadPrompt("This server fetches nothing: send the image as a base64 data URI.")
    try:
        image = Image.open(io.BytesIO(base64.b64decode(payload)), formats=("JPEG", "PNG", "WEBP"))
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
        if image.has_transparency_data:
            paper = Image.new("RGBA", image.size, "white")
            return Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
        return image.convert("RGB")
    except UnidentifiedImageError as error:
        raise BadPrompt("Failed to load image: it is not a JPEG, PNG or WebP file") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise BadPrompt(f"Failed to load image: {error}") from error
