"""What `select` returns: a table, a plot and a recommendation."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxtopics.api.fitted import Fitted
from jaxtopics.storage import atomic_path

_PLOTTED = {"perplexity": "Held-out perplexity", "coherence": "NPMI coherence", "stability": "Stability"}


class Trial(NamedTuple):
    """One fit."""

    num_topics: int
    seed: int
    perplexity: float  # by completion of the held-out documents
    coherence: float  # mean NPMI on the training documents
    diversity: float
    seconds: float


def recommend(perplexities: Mapping[int, float], margin: float) -> int:
    """The smallest K whose perplexity is within the margin of the lowest."""
    limit = min(perplexities.values()) * (1 + margin)
    return min(size for size, perplexity in perplexities.items() if perplexity <= limit)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The fits of several K. Print it for the table and the recommendation."""

    trials: tuple[Trial, ...]
    stabilities: Mapping[int, float]  # across seeds, for each K; NaN with one seed
    margin: float
    fitted: Fitted  # the best seed at the recommended K. It has not seen the held-out documents.

    @cached_property
    def table(self) -> list[dict[str, Any]]:
        """One row for each K, in order, with means over the seeds. `pandas.DataFrame` takes it as it is."""
        rows = []
        for size in sorted(self.stabilities):
            _, _, perplexity, coherence, diversity, seconds = zip(
                *(trial for trial in self.trials if trial.num_topics == size), strict=True
            )
            rows.append(
                {
                    "num_topics": size,
                    "perplexity": float(np.mean(perplexity)),
                    "perplexity_range": max(perplexity) - min(perplexity),
                    "coherence": float(np.mean(coherence)),
                    "diversity": float(np.mean(diversity)),
                    "stability": self.stabilities[size],
                    "seconds": float(np.mean(seconds)),
                }
            )
        return rows

    @property
    def best(self) -> int:
        """The recommended K."""
        return recommend({row["num_topics"]: row["perplexity"] for row in self.table}, self.margin)

    @property
    def rule(self) -> str:
        """The recommendation and its reason."""
        rule = (
            f"Recommended K = {self.best}: the smallest whose mean held-out perplexity "
            f"is within {self.margin * 100:g}% of the lowest."
        )
        at_edge = self.best == self.table[-1]["num_topics"]
        return rule + (
            " It is the largest tried, so more topics may predict better still." if at_edge else ""
        )

    def __repr__(self) -> str:
        lines = ["     K  perplexity    range     NPMI  diversity  stability  seconds"]
        for row in self.table:
            line = "{:6d} {:11.1f} {:8.1f} {:8.3f} {:10.2f} {:10.2f} {:8.1f}".format(*row.values())
            lines.append(line + ("  *" if row["num_topics"] == self.best else ""))
        return "\n".join([*lines, self.rule])

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A Matplotlib figure of perplexity, coherence and stability against K, saved to `path` if given."""
        try:
            from matplotlib.figure import Figure
        except ImportError as error:
            raise ImportError("Plots need Matplotlib: pip install matplotlib") from error

        sizes = [row["num_topics"] for row in self.table]
        shown = [name for name in _PLOTTED if not np.isnan(self.table[0][name])]
        figure = Figure(figsize=(3.8 * len(shown), 3.2), layout="constrained")
        for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
            axes.plot(sizes, [row[name] for row in self.table], "o-", label="mean")
            if name in Trial._fields:
                points = [(trial.num_topics, getattr(trial, name)) for trial in self.trials]
                axes.plot(*zip(*points, strict=True), ".", color="grey", zorder=1, label="one seed")
            axes.axvline(self.best, color="C3", linestyle="--", label=f"recommended: {self.best}")
            axes.set(xlabel="Topics", ylabel=_PLOTTED[name])
            axes.locator_params(axis="x", integer=True)
        figure.axes[0].legend()
        if path is not None:
            with atomic_path(path) as temporary, temporary.open("wb") as file:
                figure.savefig(file, format=os.path.splitext(path)[1][1:] or "png", dpi=120)
        return figure
