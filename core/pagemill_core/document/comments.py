"""A reader's comment, which must not pass for the document's own text."""


def signed(author: str, text: str) -> str:
    return f"Comment by {author}: {text}" if author else f"Comment: {text}"
