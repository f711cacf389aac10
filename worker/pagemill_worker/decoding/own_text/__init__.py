"""A PDF page read from its own text, with its fonts, rulings and links as evidence."""
