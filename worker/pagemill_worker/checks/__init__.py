"""Whether a reply can be accepted (`replies`), and whether it is right (`verification`)."""
