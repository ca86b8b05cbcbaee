"""Counts of the records that a step skipped, by reason."""

from dataclasses import dataclass, field

EXAMPLE_LENGTH = 200


@dataclass
class Drops:
    """The number of skipped records for each reason, and the first example of each."""

    counts: dict[str, int] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, reason: str, example: str, count: int = 1) -> None:
        """Count skipped records. Only a reason's first example is kept."""
        if count:
            self.counts[reason] = self.counts.get(reason, 0) + count
            self.examples.setdefault(reason, example[:EXAMPLE_LENGTH])

    def merge(self, other: "Drops") -> None:
        """Add another's counts, such as a shard's."""
        for reason, count in other.counts.items():
            self.add(reason, other.examples[reason], count)

    def rows(self) -> list[dict[str, str | int]]:
        """Return the counts as the manifest stores them, sorted by reason."""
        return [
            {"reason": reason, "count": count, "example": self.examples[reason]}
            for reason, count in sorted(self.counts.items())
        ]
