"""What a `ScriptedServer`'s script is given, and what it may answer besides plain text."""

import base64
import io
import itertools
import re
import threading
from dataclasses import dataclass
from functools import cached_property

from PIL import Image

_TOKEN = re.compile(r".{1,4}", re.S)


class Request:
    def __init__(self, body, headers):
        self.body = body
        self.headers = headers

    def _part(self, kind):
        parts = self.body["messages"][-1]["content"]
        return next((part[kind] for part in parts if part["type"] == kind), None)

    @property
    def prompt(self):
        return self._part("text")

    @property
    def text(self):
        """Of an extraction."""
        return self.body["messages"][-1]["content"]

    @property
    def temperature(self):
        return self.body.get("temperature")

    @property
    def image_bytes(self):
        return base64.b64decode(self._part("image_url")["url"].partition(",")[2], validate=True)

    @cached_property
    def image(self):
        return Image.open(io.BytesIO(self.image_bytes))

    @property
    def image_size(self):
        return self.image.size


@dataclass
class Reply:
    """A token is four characters; a reply longer than `max_tokens` is cut off."""

    text: str
    finish_reason: str = "stop"
    logprob: object = None
    """A function of a token, for a request that asks for log-probabilities."""

    def tokens(self):
        return _TOKEN.findall(self.text)

    def generate(self, limit):
        tokens = self.tokens()
        return tokens[:limit], "length" if len(tokens) > limit else self.finish_reason


@dataclass
class CutOff(Reply):
    finish_reason: str = "length"


@dataclass
class Loop:
    """Writes `after`, then `unit` until the token limit or until the client leaves."""

    unit: str = "The same line comes again and again.\n"
    after: str = ""

    def generate(self, limit):
        return Reply(self.after + self.unit * (4 * limit // len(self.unit) + 2)).generate(limit)


@dataclass
class HttpError:
    status: int = 500
    message: str = "Internal server error"


@dataclass
class StreamError:
    """An error event in a stream that began with 200 and the text `after`."""

    status: int = 500
    message: str = "Internal server error"
    after: str = ""


@dataclass
class Drop:
    """Closes the connection: before the first byte, or after streaming some text."""

    after: str = ""


class Crash:
    """Stops the whole server, until someone calls `start`."""


@dataclass
class Hold:
    """Sends nothing until the event is set, and notices a client that leaves meanwhile."""

    until: threading.Event
    then: object = "Some text."


def in_turn(*answers):
    """A script that gives these answers in order, and the last one from then on."""
    remaining = itertools.chain(answers, itertools.repeat(answers[-1]))
    return lambda request: next(remaining)
