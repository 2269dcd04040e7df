"""JSON for small values. json.dumps() and json.loads() spend longer on setting up than on a tiny job, so this calls
the encoder and the scanner that they use."""

import datetime
import json
from collections.abc import Callable, Iterable
from typing import Any

_encoder: Any = json.encoder
_decoder: Any = json.JSONDecoder()

# Takes a value and an indentation of 0. It refuses NaN, and a value that contains itself is a RecursionError.
encode_parts: Callable[[object, int], Iterable[str]] = _encoder.c_make_encoder(
    None, json.JSONEncoder().default, _encoder.encode_basestring_ascii, None, ":", ",", False, False, False)

# Returns the value that begins at an index, and the index of its end.
decode_at: Callable[[str, int], tuple[Any, int]] = _decoder.scan_once


def encode(value: object) -> str:
    return "".join(encode_parts(value, 0))


def to_duration(value: object) -> str:
    """The daemon takes no exponent, and a time that has just passed means now."""
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    return f"{max(value, 0):.6f}" if isinstance(value, (int, float)) else str(value)
