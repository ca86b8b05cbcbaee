"""Counts of what a stage left out, by reason."""

from dataclasses import dataclass, field

EXAMPLE_LENGTH = 200


@dataclass
class Drops:
    counts: dict[str, int] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, reason: str, example: str, count: int = 1) -> None:
        if count:
            self.counts[reason] = self.counts.get(reason, 0) + count
            self.examples.setdefault(reason, example[:EXAMPLE_LENGTH])

    def merge(self, other: "Drops") -> None:
        for reason, count in other.counts.items():
            self.add(reason, other.examples[reason], count)

    def rows(self) -> list[dict[str, str | int]]:
        return [
            {"reason": reason, "count": count, "example": self.examples[reason]}
            for reason, count in sorted(self.counts.items())
        ]
