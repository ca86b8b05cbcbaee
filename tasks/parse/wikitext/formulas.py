"""Writes short LaTeX formulas as plain text, so that the sentences around them stay whole."""

import re
import unicodedata

from tasks.parse.wikitext.characters import superscript

MAX_FORMULA_CHARACTERS = 120

_GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεζηθικλμνξοπρστυφχψω"
}
_FUNCTIONS = ("sin", "cos", "tan", "log", "ln", "exp", "min", "max", "det", "dim", "gcd", "deg", "mod")
_SYMBOLS = {
    **_GREEK,
    **{name.capitalize(): letter.upper() for name, letter in _GREEK.items()},
    **{name: f" {name} " for name in _FUNCTIONS},
    **dict.fromkeys(("left", "right", "displaystyle", "textstyle", "scriptstyle", "!"), ""),
    **dict.fromkeys((",", ";", ":", " ", "quad"), " "),
    **dict.fromkeys(("dots", "ldots", "cdots"), "…"),
    "times": "×", "cdot": "·", "pm": "±", "le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "ne": "≠", "neq": "≠",
    "approx": "≈", "equiv": "≡", "sim": "∼", "in": "∈", "to": "→", "rightarrow": "→", "infty": "∞",
    "subset": "⊂", "subseteq": "⊆", "cup": "∪", "cap": "∩", "oplus": "⊕", "otimes": "⊗", "circ": "∘",
    "varphi": "φ", "varepsilon": "ε", "ell": "ℓ", "hbar": "ħ", "partial": "∂", "%": "%",
}  # fmt: skip

_FONT = re.compile(r"\\(?:math(?:bb|bf|rm|cal|it|sf|frak)|text|operatorname|mbox)\s*(?:\{([^{}]*)\}|(\w))")
_COMMAND = re.compile(r"\\([A-Za-z]+|.)")
_POWER = re.compile(r"\^(?:\{([-+]?\d+)\}|(\d))")
_INDEX = re.compile(r"_(?:\{(\w+)\}|(\w))")
_FRACTION = re.compile(r"\\[td]?frac\s*\{(\w+)\}\s*\{(\w+)\}")
_STILL_LATEX = re.compile(r"[\\{}^_&]|''")


def plain_formula(latex: str) -> str | None:
    """Return the formula as plain text, or None where plain text could not say the same."""
    if len(latex) > MAX_FORMULA_CHARACTERS:
        return None
    text = _FONT.sub(lambda match: match[1] or match[2] or "", latex)
    text = _COMMAND.sub(lambda match: _SYMBOLS.get(match[1], match[0]), text)
    text = _FRACTION.sub(r"\1/\2", text)
    text = _POWER.sub(lambda match: superscript(match[1] or match[2]), text)
    text = _INDEX.sub(lambda match: match[1] or match[2], text)
    return None if _STILL_LATEX.search(text) else " ".join(text.split()).replace("( ", "(")
