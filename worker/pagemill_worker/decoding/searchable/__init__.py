"""The searchable PDF: the original pages, with the words that were read as invisible text."""
