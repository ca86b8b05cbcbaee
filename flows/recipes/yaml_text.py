"""Parses a recipe's YAML strictly: each error names its line, and no input takes long."""

from collections.abc import Iterator
from typing import Any

import yaml

from kgmodels.errors import BadInput

MAX_CHARACTERS = 200_000
MAX_EXPANDED_CHARACTERS = 1_000_000
MAX_VALUE_CHARACTERS = 10_000
MAX_DEPTH = 20
TAG = "tag:yaml.org,2002:"


class _NodeError(Exception):
    def __init__(self, node: yaml.Node, message: str) -> None:
        super().__init__(message)
        self.line = node.start_mark.line + 1


class _Loader(yaml.SafeLoader):
    def fetch_flow_collection_start(self, token_class: Any) -> None:
        # The scanner's time is quadratic in the number of open brackets.
        if self.flow_level > MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem="nested too deeply", problem_mark=self.get_mark())
        super().fetch_flow_collection_start(token_class)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, OverflowError) as error:
            # PyYAML lets these through, as for the date 2024-13-01.
            kind = node.tag.removeprefix(TAG).replace("timestamp", "date")
            raise _NodeError(
                node, f"{node.value!r:.80} is not a valid {kind}. If it is text, put it in quotes."
            ) from error
        # A date may be a folder's name, and the settings that take one accept text.
        return node.value if node.tag == f"{TAG}timestamp" else value


def parse_yaml(text: str, origin: str) -> Any:
    """Return the value of a YAML document. Keys and dates stay text.

    Args:
        text: The document.
        origin: The file or the flag that it comes from, for messages.

    Raises:
        BadInput: It is not valid YAML, repeats a key, or is too large or too deep once aliases are expanded.
    """
    if len(text) > MAX_CHARACTERS:
        raise BadInput(
            f"{origin} has over {MAX_CHARACTERS:,} characters, which is too long for a recipe. To train on a "
            "file of triples, use `kgloom run graph --set graph.path=FILE`."
        )
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _measure(root, 0, {})
        return loader.construct_document(root)
    except _NodeError as error:
        raise BadInput(f"{origin}, line {error.line}: {error}") from error
    except RecursionError as error:
        raise BadInput(f"{origin}: nested too deeply to be a recipe. See `kgloom recipes demo`.") from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None) or (
            None if isinstance(error, yaml.YAMLError) else loader.get_mark()
        )
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise BadInput(
            f"{origin}, line {line + 1}: not valid YAML ({cause}). Check indentation and quotes."
        ) from error


def _measure(node: yaml.Node, depth: int, measured: dict[yaml.Node, tuple[int, int]]) -> tuple[int, int]:
    """Check a node, and return its size and height with aliases expanded. Each node is visited once."""
    if node not in measured and depth <= MAX_DEPTH:
        if isinstance(node, yaml.ScalarNode):
            _check_text(node)
            measured[node] = len(node.value) + 1, 0
        else:
            below = [_measure(child, depth + 1, measured) for child in _children(node)]
            measured[node] = (
                1 + sum(size for size, _ in below),
                1 + max((height for _, height in below), default=0),
            )
    size, height = measured.get(node, (0, 0))
    if depth + height > MAX_DEPTH:
        raise _NodeError(
            node, f"nested too deeply: over {MAX_DEPTH} levels, with aliases. See `kgloom recipes demo`."
        )
    if size > MAX_EXPANDED_CHARACTERS:
        raise _NodeError(
            node, f"its aliases expand to over {MAX_EXPANDED_CHARACTERS:,} characters. Nest fewer of them."
        )
    return size, height


def _children(node: yaml.Node) -> Iterator[yaml.Node]:
    if isinstance(node, yaml.SequenceNode):
        yield from node.value
        return
    first_lines: dict[str, int] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _NodeError(key, "a key must be a name, not a list or a mapping. Check the brackets.")
        if key.tag != f"{TAG}merge":
            if key.value in first_lines:
                raise _NodeError(
                    key,
                    f"the key {key.value!r:.80} is given twice, first on line {first_lines[key.value]}. "
                    "Merge the two, or remove one.",
                )
            first_lines[key.value] = key.start_mark.line + 1
            # YAML would turn a model called `on` or `2024` into a boolean or a number.
            key.tag = f"{TAG}str"
        yield from (key, value)


def _check_text(node: yaml.ScalarNode) -> None:
    if len(node.value) > MAX_VALUE_CHARACTERS:
        raise _NodeError(
            node, f"a value has over {MAX_VALUE_CHARACTERS:,} characters. Check for a missing quote or colon."
        )
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in node.value):
        raise _NodeError(
            node, f"{node.value!a:.80} holds an escape that is no character. Write the character itself."
        )
