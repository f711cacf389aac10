"""How well fields are extracted and traced."""
