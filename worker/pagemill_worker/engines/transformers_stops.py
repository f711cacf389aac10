"""Stop strings in text that arrives a token at a time."""

from collections.abc import Sequence


class StopFilter:
    """Passes on the text before the first stop string, holding back what may be one's start."""

    def __init__(self, stops: Sequence[str]) -> None:
        self.stopped = False
        self._stops = [stop for stop in stops if stop]
        self._held = ""

    def feed(self, piece: str) -> str:
        if self.stopped:
            return ""
        text = self._held + piece
        found = [(at + len(stop), at) for stop in self._stops if (at := text.find(stop)) >= 0]
        if found:
            self.stopped, self._held = True, ""
            return text[: min(found)[1]]
        safe = next(
            (at for at in range(len(text)) if any(s.startswith(text[at:]) for s in self._stops)),
            len(text),
        )
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        """What was held back in vain, once the text has ended."""
        held, self._held = self._held, ""
        return held
