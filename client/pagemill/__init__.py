"""Pagemill: PDFs and images in, markdown out."""
