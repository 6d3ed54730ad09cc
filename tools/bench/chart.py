"""Draws each row's speed relative to its fastest peer."""

from pathlib import Path

from kernels import Timing
from matplotlib.figure import Figure
from rows import POWERS


def draw(timings: list[Timing], path: Path) -> None:
    def label_of(timing: Timing) -> str:
        return timing.row.label + (" (chained)" if timing.row.kind == "chained" else "")

    labels = list(dict.fromkeys(map(label_of, timings)))
    figure = Figure(figsize=(11, 1.5 + 0.22 * len(labels)), layout="constrained")
    panels = figure.subplots(1, len(POWERS), sharex=True, sharey=True)
    for power, panel in zip(POWERS, panels, strict=True):
        for threads, marker, legend in (1, "o", "1 thread"), (2, "x", "2 threads"):
            shown = [timing for timing in timings if (timing.power, timing.threads) == (power, threads)]
            places = [labels.index(label_of(timing)) for timing in shown]
            panel.plot([timing.lead for timing in shown], places, marker, label=legend)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_title(f"$2^{{{power}}}$ cells")
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.grid(alpha=0.3)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.5, -0.5)
    panels[-1].legend(loc="upper left")
    figure.supxlabel("Speed of impl, as a multiple of the fastest of libtorch, NumPy and Eigen")
    figure.savefig(path, dpi=90)
