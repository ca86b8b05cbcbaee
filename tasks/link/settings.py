"""The `link` section of a recipe."""

from pydantic import Field

from tasks.core.settings import Section


class LinkSettings(Section):
    """Which mentions are linked, and how sentences are split."""

    find_unlinked: bool = True
    """Also find the mentions that carry no hyperlink and are not given."""
    threshold: float = Field(default=0.5, gt=0, le=1)
    """The lowest score at which a mention is linked."""
    spacy_model: str | None = None
    """An installed spaCy pipeline, or its folder, to split sentences in place of spaCy's rules."""
