"""What a page shows before any model sees it: blank or not, which way up, its own text."""
