"""Strings from PDFium, which a damaged file must not be able to make undecodable."""

import ctypes
from collections.abc import Callable
from typing import Any


def text_from(read: Callable[[Any, int], int]) -> str:
    """`read` takes a buffer and its length, and returns the length that it needs."""
    length = read(None, 0)
    buffer = (ctypes.c_ushort * (length // 2))()
    read(buffer, length)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())
