"""Making the names that users give their files safe to keep, and to use in a path."""

import re


def storable_name(name: str) -> str:
    """A file's name in any script, without what Postgres or a terminal cannot take."""
    return re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "\ufffd", name[-1000:])


def relative_name(name: str) -> str:
    """The name as a path that cannot lead out of its folder."""
    cleaned = re.sub(r"[\x00-\x1f\x7f]", "_", name)
    segments = [part for part in re.split(r"[/\\]", cleaned) if part not in ("", ".", "..")]
    return "/".join(segments) or "_"
