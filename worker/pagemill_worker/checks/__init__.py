"""Whether a reply can be accepted (`replies`), and what a page is warned of (`findings`)."""
