"""Finds lone surrogates in JSON: escapes for half a character, which UTF-8 cannot hold."""

import json
import re
from typing import Any

SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
LONE_SURROGATE = (
    "holds half of a surrogate pair (\\ud800 to \\udfff), which is no character. Complete or remove it."
)


def has_lone_surrogate(value: Any) -> bool:
    """Return whether a parsed JSON value holds text that cannot be written as UTF-8."""
    try:
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return True
    return False
