"""Mistral's OCR protocol."""
