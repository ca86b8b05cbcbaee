"""What the passes over one page share."""

from dataclasses import dataclass, field

from tasks.core.drops import Drops
from tasks.parse.wikitext.characters import HOLE, LOSS
from tasks.parse.wikitext.site import Site

Link = tuple[int, int, str]
"""Start, stop and target. Plain, since a dump has hundreds of millions."""


@dataclass
class Page:
    title: str
    site: Site
    drops: Drops
    losses: list[str] = field(default_factory=list)

    def count(self, reason: str) -> None:
        self.drops.add(reason, self.title)

    def hole(self, reason: str) -> str:
        """Stands for lost words. The reason is counted later, and only if the text round it is kept."""
        self.losses.append(reason)
        return f"{LOSS}{len(self.losses) - 1}{HOLE}"
