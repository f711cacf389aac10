"""Decides whether a model's reply can be trusted."""
