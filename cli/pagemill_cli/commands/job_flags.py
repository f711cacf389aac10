"""Job options as flags, declared once for all the commands that take them."""

import functools
import inspect
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from pagemill.as_typed import keyword, trimmed

Command = Callable[..., None]


def _flag(kind: Any, help: str, *names: str, **more: Any) -> Any:
    option = typer.Option(*names, help=help, rich_help_panel="Job options", **more)
    return Annotated[kind | None, option]


def _choice(choices: list[str], help: str) -> Any:
    def parse(typed: str) -> str:
        if keyword(typed) not in choices:
            raise typer.BadParameter(f"{typed!r} is not one of {', '.join(choices)}.")
        return keyword(typed)

    return _flag(str, help, parser=parse, metavar=f"[{'|'.join(choices)}]")


def _fraction(typed: str) -> float:
    return float(trimmed(typed).replace(",", "."))


def _json_object(text: str) -> dict[str, Any]:
    try:
        if isinstance(parsed := json.loads(text), dict):
            return parsed
    except ValueError:
        pass
    raise typer.BadParameter('It must be a JSON object, such as {"box": 12}.')


def _schema(typed: str) -> dict[str, Any]:
    """JSON, or the name of a file that holds it."""
    try:
        is_text = trimmed(typed).startswith("{")
        parsed = json.loads(
            trimmed(typed) if is_text else Path(typed.removeprefix("@")).read_bytes()
        )
    except OSError as error:
        raise typer.BadParameter(f"--schema: {typed} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise typer.BadParameter(f"--schema: it is not valid JSON: {error}.") from None
    if not isinstance(parsed, dict):
        raise typer.BadParameter("--schema: a JSON Schema is an object.")
    return parsed


FLAGS = {
    "model": _flag(
        str, "A model profile.", show_default="the service's", parser=keyword, metavar="NAME"
    ),
    "pages": _flag(str, "Such as 1-3,7,10-"),
    "password": _flag(str, "For an encrypted document.", envvar="PAGEMILL_PDF_PASSWORD"),
    "prompt": _flag(str, "Replaces the profile's prompt."),
    "max_tokens": _flag(int, "The longest reply for one page."),
    "temperature": _flag(float, "Of the first attempt.", parser=_fraction, metavar="FLOAT"),
    "top_p": _flag(float, "Nucleus sampling.", parser=_fraction, metavar="FLOAT"),
    "image_size": _flag(int, "The longest side sent to the model, in pixels."),
    "headers_footers": _choice(["keep", "omit"], "Running heads, feet and page numbers."),
    "text_layer": _choice(
        ["off", "auto"], "auto uses a page's own text where it is sound, as cpu does anyway."
    ),
    "language": _flag(str, "A hint for reading scans, such as ru or ar,en.", metavar="TAGS"),
    "verify": _choice(["sample", "full", "off"], "How much of a scan a second reader checks."),
    "fallback_model": _flag(
        str,
        "Reads a failed or warned page again: a profile, or none.",
        show_default="the service's",
        parser=keyword,
        metavar="NAME",
    ),
    "figures": _flag(bool, "Save figures and link them from the markdown.", "--figures"),
    "exports": _flag(
        str,
        "Any of pdf, hocr and alto; for --output also txt, chunks and source.",
        metavar="F[,F...]",
    ),
    "schema": _flag(str, "A JSON Schema of fields to extract: a file, or JSON.", metavar="FILE"),
    "extraction_model": _flag(
        str, "Fills the schema.", show_default="the service's", parser=keyword, metavar="NAME"
    ),
    "cache": _flag(bool, "--no-cache reads every page afresh.", "--cache/--no-cache"),
    "priority": _choice(["low", "normal", "high"], "Among your own jobs."),
    "reference": _flag(str, "Your own name for the jobs."),
    "metadata": _flag(str, "A JSON object, returned as given.", metavar="JSON"),
    "webhook_url": _flag(str, "Told when a job ends.", metavar="URL"),
}


def with_job_flags(names: Iterable[str] = FLAGS) -> Callable[[Command], Command]:
    """Replaces a command's parameter `options` with flags, and gathers those given into it."""
    flags = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=FLAGS[name]
        )
        for name in names
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**arguments: Any) -> None:
            values = {flag.name: arguments.pop(flag.name) for flag in flags}
            options = {name: value for name, value in values.items() if value not in (None, "")}
            if "metadata" in options:
                options["metadata"] = _json_object(options["metadata"])
            if "schema" in options:
                options["schema"] = _schema(options["schema"])
            command(**arguments, options=options)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
        gather.__dict__["__signature__"] = inspect.Signature([*own, *flags])
        gather.__annotations__ = {p.name: p.annotation for p in (*own, *flags)}
        return gather

    return decorate
