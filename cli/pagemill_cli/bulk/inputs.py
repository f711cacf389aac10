"""From a command's arguments to documents, each with a name that mirrors its place."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from pagemill.errors import Error
from pagemill.uploads import Source, is_url, reference_to
from pagemill_cli.bulk.faults import unreadable

STANDARD_INPUT = "-"


@dataclass(frozen=True, slots=True)
class Input:
    name: str
    """A relative path."""
    label: str
    """As the user knows it, without any secret that a URL holds."""
    origin: str
    """The same in every run: an absolute path, a URL's digest, or `-`."""
    location: Path | str
    version: str | None = None
    """Changes when the document does. None for a stream, which is always new."""
    is_named: bool = True
    """Given by the user, rather than found in a folder."""
    fault: Error | None = None

    def source(self) -> Source:
        if self.fault:
            raise self.fault
        return sys.stdin.buffer if self.location == STANDARD_INPUT else self.location


def find_inputs(
    arguments: Sequence[str], is_output: Callable[[Path], bool] = lambda path: False
) -> list[Input]:
    """Names are relative to the deepest folder that holds all the files and folders given."""
    paths = {
        argument: Path(os.path.abspath(argument))  # noqa: PTH100 - a link keeps its own name
        for argument in arguments
        if not reference_to(argument) and argument != STANDARD_INPUT
    }
    for argument, path in paths.items():
        if not argument or not os.path.lexists(path):
            raise Error("not_found", f"There is no file or folder {argument!r}.")
    folders = [path if path.is_dir() else path.parent for path in paths.values()]
    root = Path(os.path.commonpath(folders)) if folders else Path()
    found: dict[str, Input] = {}
    for argument in arguments:
        if argument == STANDARD_INPUT:
            inputs = [Input("stdin", "standard input", STANDARD_INPUT, STANDARD_INPUT)]
        elif is_url(argument):
            inputs = [_from_url(argument)]
        elif reference_to(argument):
            inputs = [Input(argument, argument, argument, argument, version=argument)]
        elif paths[argument].is_dir():
            inputs = [*_walk(paths[argument], Path(argument), root, is_output)]
        else:
            inputs = [_from_file(paths[argument], Path(argument), root)]
        for one in inputs:
            found.setdefault(one.origin, one)
    return [*found.values()]


def _from_url(url: str) -> Input:
    scheme, _, rest = url.partition("://")
    is_s3 = scheme.lower() == "s3"
    authority, _, path = (rest if is_s3 else rest.split("#")[0].split("?")[0]).partition("/")
    host = authority.rpartition("@")[2]
    steps = [host, *(path if is_s3 else unquote(path)).replace("\\", "/").split("/")]
    name = "/".join(step for step in steps if step.strip(".")).replace("\0", "_")
    digest = hashlib.sha256(os.fsencode(url)).hexdigest()
    return Input(name or "document", f"{scheme}://{host}/{path}", digest, url, version="url")


def _from_file(path: Path, shown: Path, root: Path) -> Input:
    found = Input(path.relative_to(root).as_posix(), str(shown), str(path), path)
    try:
        status = path.stat()
    except OSError as error:
        return replace(found, fault=unreadable(error))
    version = f"{status.st_size} {status.st_mtime_ns}" if path.is_file() else None
    return replace(found, version=version)


def _walk(
    folder: Path, shown: Path, root: Path, is_output: Callable[[Path], bool], *above: Path
) -> Iterator[Input]:
    """Follows links, but not in a circle. Leaves out what is hidden, and pipes and devices."""
    if (real := folder.resolve()) in above:
        return
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        yield replace(_from_file(folder, shown, root), fault=unreadable(error))
        return
    for path in paths:
        if path.name.startswith(".") or is_output(real / path.name):
            continue
        found = replace(_from_file(path, shown / path.name, root), is_named=False)
        if found.version or found.fault:
            yield found
        elif path.is_dir():
            yield from _walk(path, shown / path.name, root, is_output, *above, real)
