"""The ways to read a rendered page: from its own text, or by a model, whole or in parts."""
