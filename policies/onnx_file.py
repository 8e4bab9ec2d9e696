"""Reads the layers and the metadata of a shipped ONNX file, as importing `onnx` takes longer than a short run."""

import struct
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

# From onnx.proto, each field that is read: its number, its name and its kind. A list is a repeated field.
_NAMED = {1: ("name", str)}
_ATTRIBUTE = {1: ("name", str), 2: ("f", float), 3: ("i", int)}
_NODE = {
    1: ("input", [str]),
    2: ("output", [str]),
    4: ("op_type", str),
    5: ("attribute", [_ATTRIBUTE]),
    7: ("domain", str),
}
_TENSOR = {1: ("dims", [int]), 2: ("data_type", int), 8: ("name", str), 9: ("raw_data", bytes)}
_GRAPH = {1: ("node", [_NODE]), 5: ("initializer", [_TENSOR]), 11: ("input", [_NAMED]), 12: ("output", [_NAMED])}
_MODEL = {7: ("graph", _GRAPH), 14: ("metadata_props", [{1: ("key", str), 2: ("value", str)}])}


def read_shipped(raw: bytes) -> Any:
    """Those fields, named as in `onnx.ModelProto`. It checks nothing, so a user's file goes through `onnx` instead."""
    return _decode(raw, _MODEL)


def _decode(value: Any, kind: Any) -> Any:
    if not isinstance(kind, dict):
        return value.decode() if kind is str else struct.unpack("<f", value)[0] if kind is float else value
    given, message = list(_fields(value)), SimpleNamespace()
    for number, (name, inner) in kind.items():
        values = [value for key, value in given if key == number]
        if isinstance(inner, list):
            setattr(message, name, [_decode(value, inner[0]) for value in values])
        else:
            setattr(message, name, _decode(values[-1], inner) if values else inner())
    return message


def _fields(raw: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Protobuf's wire format. A key's last three bits say what follows: an integer, a length, or 4 or 8 bytes."""
    at = 0

    def varint() -> int:
        nonlocal at
        start, at = at, at + 1
        while raw[at - 1] & 0x80:
            at += 1
        return sum((byte & 0x7F) << 7 * n for n, byte in enumerate(raw[start:at]))

    while at < len(raw):
        number, wire = divmod(varint(), 8)
        if wire == 0:
            yield number, varint()
        else:
            size = varint() if wire == 2 else {1: 8, 5: 4}[wire]
            yield number, raw[at : (at := at + size)]
