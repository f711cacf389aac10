"""Ways in which a request ends without a reply. Each calls for a different next step."""

from pagemill_core.errors import ModelError, Unavailable


class ServerDown(Unavailable):
    """The request never ran: hand the page back at no cost and wait for the server."""


class ServerCrashed(Exception):
    """The server was lost with the request in flight. The page may be the cause."""


class Rejected(ModelError):
    """The server refuses this very request, so sending it again is pointless."""


class ContextExceeded(Rejected):
    """The image, the prompt and the reply that was asked for do not fit the server's context."""
