"""PDF files: their pages, their words and their form fields."""
