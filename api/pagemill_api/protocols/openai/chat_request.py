"""What OpenAI's clients send to /v1/chat/completions."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from pagemill_api.protocols.foreign_options import CheckOptions, ForeignOptions
from pagemill_api.protocols.mistral.ocr_request import ImageUrl
from pagemill_core.as_typed import Keyword
from pagemill_core.errors import InvalidOption

_MOST_PARTS = 100


class TextPart(ForeignOptions):
    type: Literal["text"]
    text: str


class ImagePart(ForeignOptions):
    type: Literal["image_url"]
    image_url: ImageUrl


class ChatFile(ForeignOptions):
    """Exactly one of `file_data` and `file_id`."""

    file_data: str | None = Field(None, repr=False, description="Base64, or a data URI.")
    file_id: Keyword[str] | None = None
    filename: str | None = None

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if (self.file_data is None) == (self.file_id is None):
            raise ValueError("give exactly one of `file_data` and `file_id`")
        return self


class FilePart(ForeignOptions):
    type: Literal["file"]
    file: ChatFile


Part = Annotated[TextPart | ImagePart | FilePart, Field(discriminator="type")]


class Message(ForeignOptions):
    WITHOUT_EFFECT = frozenset({"name"})

    role: Literal["system", "developer", "user"]
    content: list[Part] = Field(max_length=_MOST_PARTS)

    @field_validator("content", mode="before", json_schema_input_type=str | list[Part])
    @classmethod
    def _take_plain_text(cls, content: Any) -> Any:
        return [{"type": "text", "text": content}] if isinstance(content, str) else content


class StreamOptions(ForeignOptions):
    WITHOUT_EFFECT = frozenset({"include_obfuscation"})

    include_usage: bool = False


class DocumentChat(CheckOptions):
    UNSUPPORTED: ClassVar[dict[str, list[Any]]] = {
        "audio": [],
        "frequency_penalty": [0],
        "function_call": ["none", "auto"],
        "functions": [[]],
        "logit_bias": [{}],
        "logprobs": [False],
        "modalities": [["text"]],
        "moderation": [],
        "n": [1],
        "presence_penalty": [0],
        "reasoning_effort": ["none"],
        "response_format": [{"type": "text"}],
        "seed": [],
        "service_tier": ["auto", "default"],
        "stop": [[]],
        "tool_choice": ["none", "auto"],
        "tools": [[]],
        "top_logprobs": [0],
        "verbosity": ["medium"],
        "web_search_options": [],
    }
    WITHOUT_EFFECT = frozenset(
        {
            "parallel_tool_calls",
            "prediction",
            "prompt_cache_key",
            "prompt_cache_options",
            "prompt_cache_retention",
            "safety_identifier",
            "store",
            "user",
        }
    )

    model: Keyword[str] | None = Field(None, description="A profile, or `default`.")
    messages: list[Message] = Field(
        min_length=1, max_length=_MOST_PARTS, description="With one image or file in all."
    )
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    max_completion_tokens: int | None = Field(None, ge=1, description="For each page.")
    max_tokens: int | None = Field(None, ge=1, description="The older name for the same.")
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    metadata: dict[str, str] | None = None

    def text(self) -> str:
        parts = [part for message in self.messages for part in message.content]
        return "\n\n".join(part.text for part in parts if isinstance(part, TextPart)).strip()

    def attachment(self) -> ImageUrl | ChatFile:
        attached = [
            part.image_url if isinstance(part, ImagePart) else part.file
            for message in self.messages
            for part in message.content
            if not isinstance(part, TextPart)
        ]
        if len(attached) != 1:
            raise InvalidOption(
                f"messages: they hold {len(attached)} documents, and Pagemill reads exactly one. "
                "Send one `image_url` or `file` part in each request."
            )
        return attached[0]
