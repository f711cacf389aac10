"""The checks of `pagemill doctor`."""
