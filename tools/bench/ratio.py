from dataclasses import dataclass


@dataclass
class Ratio:
    """A measured figure and its target. Higher is better."""

    name: str
    value: float
    target: float | None
    detail: str

    @property
    def missed(self) -> bool:
        return self.target is not None and self.value < self.target

    def __str__(self) -> str:
        verdict = (
            ""
            if self.target is None
            else f"{'MISSED' if self.missed else 'met':>6} {round(self.target, 3):g}"
        )
        return f"{self.name:<60} {self.value:>8.2f} {verdict:<12}  {self.detail}"
