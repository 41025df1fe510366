"""Splits."""

from msgspec import Struct


class Transfer(Struct):
    id: str
