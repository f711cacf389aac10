"""Programs from conda-forge, installed when they are first needed."""
