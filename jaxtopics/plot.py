"""Figures for papers. Each function returns a Matplotlib figure, with topics numbered as everywhere else.

`source` is a fitted model or a `Report`, whose names are used. `only` chooses topics by number.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxtopics.analysis.topic_map import topic_map as lay_out
from jaxtopics.analysis.words import Lexicon, Names, check_topic, topic_names
from jaxtopics.checks import as_prior, check_count
from jaxtopics.evaluation.words import largest
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.random import dirichlet_log_density
from jaxtopics.report import Prevalence, Report
from jaxtopics.types import InputError

try:
    from matplotlib import colors, dates, patches, pyplot
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError("Figures need Matplotlib: pip install 'jaxtopics[plot]'.") from error

__all__ = ["by_group", "convergence", "dirichlet", "over_time", "sizes", "top_words", "topic_map"]

_CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
_PANELS, _BARS, _GROUPS = 12, 50, 40  # shown by default
# A dollar sign in a user's text is no formula.
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def top_words(
    source: Fitted | Report,
    only: Sequence[int] | None = None,
    *,
    count: int = 10,
    distinctive: float = 0.0,
    names: Names = None,
) -> Figure:
    """Each topic's words as bars, by default for the twelve largest. `distinctive` runs from 0 to 1."""
    check_count("count", count)
    lexicon, labels = _labelled(source, names)
    chosen, ranked = _chosen(only, lexicon.sizes, _PANELS), lexicon.ranked(count, distinctive)
    figure, panels = _grid(len(chosen), 2.9, 0.7 + 0.18 * count)
    for axes, topic in zip(panels, chosen, strict=True):
        ids = ranked[topic]
        _bars(axes, [lexicon.words[word] for word in ids], lexicon.topics[topic, ids], [topic])
        axes.set_title(_short(labels[topic], 26), loc="left", fontsize=9, fontweight="bold", **_PLAIN)
    return figure


def sizes(source: Fitted | Report, only: Sequence[int] | None = None, *, names: Names = None) -> Figure:
    """Each topic's share of the tokens."""
    lexicon, labels = _labelled(source, names)
    chosen = _chosen(only, lexicon.sizes, _BARS)
    figure, (axes,) = _grid(1, 6.5, 0.9 + 0.2 * len(chosen))
    _bars(axes, [labels[topic] for topic in chosen], lexicon.sizes[chosen], chosen)
    axes.set_xlabel("Share of tokens")
    return figure


def topic_map(source: Fitted | Report, *, names: Names = None) -> Figure:
    """The report's map: neighbours have similar words, and area is size."""
    lexicon, _ = _labelled(source, names)
    chart = lay_out(lexicon.topics, lexicon.sizes)
    figure, (axes,) = _grid(1, 7.5, 7.5)
    for topic, (name, word) in enumerate(zip(_names(source, names), lexicon.keywords(), strict=True)):
        (x, y), radius = chart.places[topic], chart.radii[topic]
        axes.add_patch(patches.Circle((x, y), radius, color=_colour(topic), alpha=0.35))
        axes.text(x, y, str(topic), ha="center", va="center", fontsize=8)
        axes.text(
            x, y + radius + 0.004, _short(name or word, 20), ha="center", va="top", fontsize=7, **_PLAIN
        )
    axes.set(xlim=(0, 1), ylim=(1, 0), aspect="equal")
    axes.set_axis_off()
    return figure


def over_time(report: Report, only: Sequence[int] | None = None, *, names: Names = None) -> Figure:
    """Prevalence with its 95% interval, by default for the twelve topics that vary most."""
    found, chosen = _varying(getattr(report, "over_time", None), only, "time")
    (_, labels), (low, high) = _labelled(report, names), found.interval
    figure, panels = _grid(len(chosen), 3.2, 2.0)
    for axes, topic in zip(panels, chosen, strict=True):
        axes.fill_between(
            found.starts, low[:, topic], high[:, topic], color=_colour(topic), alpha=0.2, linewidth=0
        )
        axes.plot(found.starts, found.mean[:, topic], color=_colour(topic), marker="o" * (len(low) < 9))
        axes.set_ylim(0, 1.05 * np.fmax(high, found.mean)[found.well_filled, topic].max(initial=1e-6))
        axes.set_title(_short(labels[topic], 34), loc="left", fontsize=9, fontweight="bold", **_PLAIN)
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        axes.yaxis.set_major_formatter(_percent)
    return figure


def by_group(report: Report, only: Sequence[int] | None = None, *, names: Names = None) -> Figure:
    """Prevalence with its 95% interval in the 40 largest groups, by default for the twelve topics that vary most."""
    found, chosen = _varying(getattr(report, "by_group", None), only, "group")
    (_, labels), (low, high) = _labelled(report, names), found.interval
    rows = found.fullest(_GROUPS)
    figure, panels = _grid(len(chosen), 3.2, 0.8 + 0.17 * len(rows))
    for axes, topic in zip(panels, chosen, strict=True):
        _bars(axes, [found.labels[row] for row in rows], found.mean[rows, topic], [topic])
        axes.hlines(range(len(rows)), low[rows, topic], high[rows, topic], color="black", linewidth=1)
        axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())
        axes.set_title(_short(labels[topic], 26), loc="left", fontsize=9, fontweight="bold", **_PLAIN)
    return figure


def convergence(source: Fitted | Report) -> Figure:
    """The fit's objective at each step."""
    history = (source.fitted if isinstance(source, Report) else source).history
    if history is None:
        raise InputError("This model has no history, since `fit` did not make it.")
    figure, (axes,) = _grid(1, 5, 3.2)
    axes.plot(np.arange(1, len(history) + 1), history.objective)
    axes.set(xlabel="Step", ylabel=f"{history.objective_name} per token")
    return figure


def dirichlet(alpha: ArrayLike, points: Float[ArrayLike, "N 3"] | None = None) -> Figure:
    """The density of Dirichlet(alpha) on the simplex of three topics, with any `points`, such as draws.

    `alpha` is a number, three numbers, or rows of three for a panel each.
    """
    priors = np.atleast_2d(as_prior("alpha", alpha))
    if priors.ndim != 2 or priors.shape[1] not in (1, 3):
        raise InputError(f"alpha has shape {np.shape(alpha)}; a triangle shows a number, (3,) or (N, 3).")
    if points is not None and np.shape(points)[1:] != (3,):
        raise InputError(f"points has shape {np.shape(points)}; expected (N, 3).")
    first, second = np.triu_indices(90)
    # Off the edges, where the density may be infinite.
    mesh = np.column_stack([first, second - first, 89 - second]) + 1 / 3
    mesh /= mesh.sum(1, keepdims=True)
    figure, panels = _grid(len(priors), 3.6, 3.0)
    for axes, prior in zip(panels, np.broadcast_to(priors, (len(priors), 3)), strict=True):
        density = np.exp(np.asarray(dirichlet_log_density(mesh, prior), np.float64))
        top = max(density.max(), 4) if prior.min() >= 1 else np.quantile(density, 0.97)
        shading = axes.tripcolor(
            *(mesh @ _CORNERS).T, density, shading="gouraud", cmap="Blues", vmin=0, vmax=top, rasterized=True
        )
        figure.colorbar(
            shading, ax=axes, shrink=0.6, label="density", extend="neither" if prior.min() >= 1 else "max"
        )
        axes.add_patch(patches.Polygon(_CORNERS, fill=False))
        if points is not None:
            axes.scatter(*(np.asarray(points) @ _CORNERS).T, s=4, color="C1", linewidths=0)
        for topic, (x, y) in enumerate(_CORNERS):
            axes.text(x, y + (0.02 if y else -0.09), rf"$\theta_{topic}$", ha="center", va="bottom")
        axes.set(aspect="equal", ylim=(-0.1, 0.97), title=f"α = ({', '.join(f'{a:g}' for a in prior)})")
        axes.set_axis_off()
    return figure


def _names(source: Fitted | Report, names: Names) -> list[str]:
    if isinstance(source, Report):
        return source.names if names is None else topic_names(source.fitted, names)
    return topic_names(source, names)


def _labelled(source: Fitted | Report, names: Names) -> tuple[Lexicon, list[str]]:
    lexicon = source.lexicon if isinstance(source, Report) else Lexicon(source)
    return lexicon, lexicon.labels(_names(source, names))


def _chosen(only: Sequence[int] | None, scores: Float[np.ndarray, " K"], most: int) -> list[int]:
    if only is None:
        return largest(scores[None], most)[0].tolist()
    if np.ndim(only) != 1 or not len(only):
        raise InputError(f"only is {only!r:.40}; expected a list of topic numbers.")
    for topic in only:
        check_topic(topic, len(scores))
    return list(only)


def _varying(
    found: Prevalence | None, only: Sequence[int] | None, option: str
) -> tuple[Prevalence, list[int]]:
    if found is None:
        raise InputError(f"This figure needs a Report made with {option}=.")
    return found, _chosen(only, found.mean[found.well_filled].std(0), _PANELS)


def _grid(count: int, width: float, height: float) -> tuple[Figure, list[Any]]:
    columns = min(count, 4)
    rows = -(-count // columns)
    figure = pyplot.figure(figsize=(width * columns, height * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    return figure, panels


def _bars(axes: Any, labels: Sequence[str], shares: ArrayLike, topics: Sequence[int]) -> None:
    axes.barh(range(len(labels)), shares, color=list(map(_colour, topics)))
    axes.set_yticks(range(len(labels)), [_short(label, 40) for label in labels], **_PLAIN)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=4)
    axes.xaxis.set_major_formatter(_percent)


def _percent(share: float, position: int) -> str:
    return f"{100 * share:.4g}%"


def _colour(topic: int) -> Any:
    """Golden-angle hues, as on the page."""
    return colors.hsv_to_rgb([(0.59 + 0.382 * topic) % 1, 0.55, 0.72])


def _short(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
