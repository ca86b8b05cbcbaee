"""Plots attention and masking weights as SVG, PNG or PDF. No display is needed."""

import io
import logging
import math
import unicodedata
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from matplotlib import font_manager, style
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from kgmodels.errors import BadInput
from kgmodels.runtime.durable import publish_bytes

if TYPE_CHECKING:  # They import torch, which checking a file's name does not need.
    from tasks.visualize.weights import Attention, Mask

FORMATS = ("svg", "png", "pdf")
COLOURS = {"head": "#c2410c", "relation": "#15803d", "tail": "#7e22ce"}
CJK_FONTS = ("Noto Sans CJK JP", "WenQuanYi Zen Hei", "Hiragino Sans", "Microsoft YaHei", "Arial Unicode MS")
STYLE = {
    "font.size": 9,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "kgloom",
    "pdf.fonttype": 42,
}
DPI, MAX_PIXELS = 150, 6000
LINE_INCHES, ROW_INCHES = 9.0, 0.24

Weights = TypeVar("Weights")
log = logging.getLogger("kgloom")
# It would report each style of text that a fallback font lacks.
logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


def plot_format(file: Path) -> str:
    """Return the format that a file's suffix asks for, or raise BadInput."""
    if (suffix := file.suffix[1:].lower()) not in FORMATS:
        raise BadInput(f"--out: {file} must end in .svg, .png or .pdf.")
    return suffix


def render(draw: Callable[[Weights], Figure], weights: Weights, file_format: str = "svg") -> bytes:
    """Call a `draw_` function in a style that keeps users' text plain, and return the file's bytes."""
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(font for font in CJK_FONTS if font in installed), "sans-serif"]
    image = io.BytesIO()
    with (
        style.context(["default", STYLE | {"font.family": fonts}]),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.filterwarnings("always", "Glyph .* missing")
        figure = draw(weights)
        figure.savefig(
            image,
            format=file_format,
            dpi=min(DPI, MAX_PIXELS / figure.get_size_inches().max()),
            bbox_inches="tight",
            metadata={"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(file_format),
        )
    if file_format != "svg" and any(str(warning.message).startswith("Glyph") for warning in caught):
        log.warning("Some characters have no font here, and are drawn as boxes. An .svg file keeps them.")
    return image.getvalue()


def save(draw: Callable[[Weights], Figure], weights: Weights, file: Path) -> None:
    """Render a plot into a file, in the format of its suffix."""
    image = render(draw, weights, plot_format(file))
    try:
        publish_bytes(file, image)
    except OSError as error:
        raise BadInput(f"--out: {file} cannot be written: {error.strerror}. Choose another file.") from error


def _label(text: str, limit: int) -> str:
    """Shorten a text to one line, without the control characters that XML forbids."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _token(token: str) -> str:
    """Label a token, without the mark that RoBERTa's and SentencePiece's tokens have for a space."""
    return _label(token.lstrip("Ġ▁") or token, 20)


def draw_attention(attention: "Attention") -> Figure:
    """Draw a heat map for each attention head, all on one scale."""
    weights, labels = np.array(attention.weights), [_token(token) for token in attention.tokens]
    heads, count = weights.shape[:2]
    columns = min(heads, 2 if heads <= 4 else 4)
    rows = math.ceil(heads / columns)
    side = min(max(0.14 * count, 3.0), 16.0)
    points = min(9.0, 56 * side / count)
    panel = side + 0.4 + max(map(len, labels)) * points / 120
    figure = Figure(figsize=(columns * panel + 1.2, rows * panel + 1.2), layout="constrained")
    # A few large weights, often on a separator, would leave the rest blank on a linear scale.
    norm = PowerNorm(0.5, 0, weights.max())
    bar = 0.07 * count / side
    for head, matrix in enumerate(weights, 1):
        axes = figure.add_subplot(rows, columns, head)
        image = axes.imshow(matrix, cmap="Blues", norm=norm, interpolation="none")
        axes.set_title(f"Attention head {head}", fontsize=max(10, 2 * side))
        axes.set_xticks(range(count), labels, rotation=90, fontsize=points)
        axes.set_yticks(range(count), labels, fontsize=points)
        axes.set(xlim=(-0.5 - 1.5 * bar, count - 0.5), ylim=(count - 0.5 + 1.5 * bar, -0.5), frame_on=False)
        axes.tick_params(length=0)
        for part in attention.parts:
            colour, start, length = COLOURS[part.part], part.start - 0.5, part.stop - part.start
            axes.add_patch(Rectangle((-0.5 - 1.5 * bar, start), bar, length, color=colour, linewidth=0))
            axes.add_patch(Rectangle((start, count - 0.5 + bar / 2), length, bar, color=colour, linewidth=0))
            axes.add_patch(Rectangle((start, start), length, length, edgecolor=colour, fill=False))
            for ticks in (axes.get_xticklabels(), axes.get_yticklabels()):
                for tick in ticks[part.start : part.stop]:
                    tick.set_color(colour)
    scale = figure.colorbar(image, ax=figure.axes, shrink=0.7 / rows, aspect=25, pad=0.02)
    scale.set_label("Share of attention (square-root scale)")
    legend = [
        Patch(color=COLOURS[part.part], label=f"{part.part}: {_label(part.name, 40)}")
        for part in attention.parts
    ]
    large = max(10, columns * panel)
    figure.legend(handles=legend, loc="outside lower center", ncols=3, frameon=False, fontsize=large)
    title = (
        f"Layer {attention.layer} of {attention.layers}: how much each row's token attends to each column's"
    )
    figure.suptitle(title, fontsize=1.2 * large)
    return figure


def draw_mask(mask: "Mask") -> Figure:
    """Draw the words in lines, with a row of cells beneath for each kind of weight. Lengths are in inches."""
    labels = [_token(token) for token in mask.tokens]
    block = (len(mask.weights) + 1.7) * ROW_INCHES
    boxes, left, top = [], 0.0, 0.0
    for label in labels:
        letters = sum(
            1 + (unicodedata.east_asian_width(letter) in "WF" or letter in "mw#") for letter in label
        )
        width = max(0.42, 0.07 * letters + 0.12)
        if left + width > LINE_INCHES:
            left, top = 0.0, top + block
        boxes.append((left, top, width))
        left += width
    height = top + block + 0.1
    figure = Figure(figsize=(LINE_INCHES, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, LINE_INCHES), ylim=(height, 0))
    axes.set_axis_off()
    shades = ScalarMappable(Normalize(0, 1), "Blues")
    for word, (left, top, width) in enumerate(boxes):
        axes.text(left + width / 2, top + 0.7 * ROW_INCHES, labels[word], ha="center")
        for row, (kind, weights) in enumerate(mask.weights.items(), 1):
            weight, y = weights[word], top + row * ROW_INCHES
            fill, ink = shades.cmap(weight), "white" if weight > 0.6 else "black"
            axes.add_patch(Rectangle((left, y), width, ROW_INCHES, facecolor=fill, edgecolor="white"))
            y += ROW_INCHES / 2
            axes.text(left + width / 2, y, f"{weight:z.2f}", ha="center", va="center", size=7, color=ink)
            if not left:
                bold = "bold" if kind == mask.masking else "normal"
                axes.text(-0.08, y, kind.upper(), ha="right", va="center", weight=bold)
    title = f"{_label(mask.entity, 45)}: weights for the relation “{_label(mask.relation, 45)}”"
    axes.set_title(title, loc="left", pad=10)
    scale = axes.inset_axes((0, height - 0.1, 2.5, 0.1), transform=axes.transData)
    figure.colorbar(shades, cax=scale, orientation="horizontal")
    axes.text(2.7, height, f"The model uses {mask.masking.upper()}.")
    return figure
