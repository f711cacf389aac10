"""Markdown and HTML to blocks, whether a model wrote them or a user sent them."""
