"""Figures of results."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness.records import Row


def can_plot() -> bool:
    if not (found := find_spec("matplotlib")):
        print("No plot was drawn, since matplotlib is not installed.")
    return bool(found)


@contextmanager
def panels(path: Path, rows: int, columns: int, size: tuple[float, float] = (5, 3.2)) -> Iterator[Any]:
    """A grid of axes, which is saved on leaving."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    yield figure.subplots(rows, columns, squeeze=False)
    figure.savefig(path, dpi=90)


def bars(path: Path, title: str, series: dict[str, Row]) -> None:
    """For each series, a bar for each of its labels, on a logarithmic scale."""
    labels = list(dict.fromkeys(label for values in series.values() for label in values))
    if not labels or not can_plot():
        return
    height = 0.8 / len(series)
    with panels(path, 1, 1, (9, 1.5 + len(labels) * (0.1 + 0.08 * len(series)))) as ((axes,),):
        for index, (name, values) in enumerate(series.items()):
            places = [labels.index(label) - 0.4 + (index + 0.5) * height for label in values]
            axes.barh(places, list(values.values()), height, label=name)
        axes.set_yticks(range(len(labels)), labels, fontsize=8)
        axes.set(xscale="log", xlabel=title, ylim=(len(labels) - 0.5, -0.5))
        axes.figure.legend(loc="outside upper center", fontsize=8)
