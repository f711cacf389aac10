"""Commands whose libraries are installed only on request."""

from importlib.util import find_spec

from pagemill.errors import Error


def require_extra(name: str) -> None:
    """The command, its extra and the library all have this name."""
    if not find_spec(name):
        raise Error("setup", f"`pagemill {name}` needs the extra: install pagemill[{name}].")
