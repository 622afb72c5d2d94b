"""The report's page: its data as JSON, inside a template with the styles and scripts.

Its size depends on the numbers of topics and words, each within a budget, and not on that of documents.
"""

from __future__ import annotations

import base64
import dataclasses
import hashlib
import html
import json
import os
import shlex
from importlib import metadata, resources
from string import Template
from typing import Any

import numpy as np

from jaxtopics.analysis.examples import typical_documents
from jaxtopics.analysis.prevalence import Prevalence
from jaxtopics.analysis.topic_map import topic_map
from jaxtopics.analysis.words import Lexicon
from jaxtopics.io.sheets import plain_values
from jaxtopics.report.command import without_folders
from jaxtopics.report.excerpts import Passages
from jaxtopics.report.findings import Findings
from jaxtopics.report.views import Card
from jaxtopics.storage import atomic_path

SCRIPTS = ("elements.js", "charts.js", "topics.js", "tabs.js")
_WORDS_SHOWN, _SLIDER_STEPS = 15, 10
_SEARCHABLE_WORDS, _TOPICS_A_WORD = 50_000, 5
_EXAMPLES, _PASSAGE_CHARACTERS, _ALL_PASSAGES_CHARACTERS = 6, 640, 900_000
_GROUPS_SHOWN, _PREVALENCE_CELLS = 40, 80_000
_HISTORY_POINTS = 500


def render(report: Findings) -> str:
    assets = resources.files(__package__) / "assets"
    script = "\n".join((assets / name).read_text("utf-8") for name in SCRIPTS)
    data = json.dumps(page_data(report), ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    page = Template((assets / "page.html").read_text("utf-8")).substitute(
        title=html.escape(report.title),
        style=(assets / "page.css").read_text("utf-8"),
        data=data.replace("<", "\\u003c"),  # no text can then close the element or open a comment
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode(errors="replace").decode()


def page_data(report: Findings) -> dict[str, Any]:
    lexicon, corpus = report.lexicon, report.corpus
    chart = topic_map(lexicon.topics, lexicon.sizes)
    examples, words, keywords = _examples(report), _ranked_words(lexicon), lexicon.keywords()
    topics = [
        {
            "row": row,
            **words[topic],
            "keyword": keywords[topic][:80],
            "circle": _rounded([*chart.places[topic], chart.radii[topic]]),
            "neighbours": chart.neighbours[topic, :3].tolist(),
            "examples": examples[topic],
        }
        for topic, row in enumerate(report.topics_sheet.records())
    ]
    return {
        "title": report.title,
        "key": hashlib.sha256(repr((lexicon.top(), report.names)).encode()).hexdigest()[:16],
        "model": type(report.fitted.model).__name__,
        "documents": len(corpus),
        "empty": int((corpus.lengths == 0).sum()),
        "tokens": round(corpus.num_tokens),
        "words": corpus.num_words,
        "topics": topics,
        "search": _search_index(lexicon),
        "time": _over_time(report.over_time),
        "groups": _by_group(report.by_group),
        "views": [
            {
                "title": f"{view.noun.capitalize()}s",
                "explanation": view.explanation,
                "cards": list(map(_card, view.cards)),
                "time": _over_time(over_time),
            }
            for view, _, over_time, _ in report.views
        ],
        "cautions": report.fitted.cautions(),
        "history": _history(report),
        "heldOut": report.settings.get("held_out"),
        "seeds": report.settings.get("stability", {}).get("seeds"),
        "command": without_folders(shlex.split(report.settings.get("command", "")))
        or None,  # an older model's has them
        "settings": _settings(report),
    }


def _rounded(values: Any, decimals: int = 5) -> list[Any]:
    return plain_values(np.asarray(values, np.float64).round(decimals))


def _ranked_words(lexicon: Lexicon) -> list[dict[str, Any]]:
    """Each topic's words with their probability and the topic's share of them, and an order for each step."""
    steps = np.stack([lexicon.ranked(_WORDS_SHOWN, step) for step in np.linspace(0, 1, _SLIDER_STEPS + 1)], 1)
    ranked = []
    for topic, orders in enumerate(steps):
        ids, places = np.unique(orders, return_inverse=True)
        own = lexicon.topics[topic, ids]
        ranked.append(
            {
                "words": [lexicon.words[word][:80] for word in ids],
                "probability": _rounded(own, 6),
                "share": _rounded(own * lexicon.sizes[topic] / lexicon.overall[ids], 3),
                "orders": places.reshape(orders.shape).tolist(),
            }
        )
    return ranked


def _search_index(lexicon: Lexicon) -> dict[str, Any]:
    """The commonest words, and for each its main topics as topic, percentage, topic, percentage, …

    The model's other sources of words are numbered after the topics.
    """
    others = np.array([*lexicon.other_sources.values()], np.float32).reshape(-1, len(lexicon.words))
    ids = np.argsort(-lexicon.overall, kind="stable")[:_SEARCHABLE_WORDS]
    found = []
    for part in np.array_split(ids, len(ids) // 4096 + 1):
        shares = np.hstack([lexicon.topics.T[part] * lexicon.sizes.astype(np.float32), others.T[part]])
        shares *= 100 / lexicon.overall[part, None]
        pairs = np.zeros((len(part), _TOPICS_A_WORD, 2), int)
        for place in range(_TOPICS_A_WORD):
            best = np.arange(len(part)), shares.argmax(1)
            pairs[:, place] = np.column_stack([best[1], np.rint(shares[best])])
            shares[best] = 0
        lengths = 2 * np.maximum((pairs[:, :, 1] >= 4).sum(1), 1)
        found += [
            row[:n] for row, n in zip(pairs.reshape(len(part), -1).tolist(), lengths.tolist(), strict=True)
        ]
    words = [lexicon.words[word][:80] for word in ids.tolist()]
    return {"words": words, "topics": found, "others": [name[:80] for name in lexicon.other_sources]}


def _examples(report: Findings) -> list[list[dict[str, Any]]]:
    each_topic = _ALL_PASSAGES_CHARACTERS // report.fitted.num_topics
    count = int(np.clip(each_topic // _PASSAGE_CHARACTERS, 2, _EXAMPLES))
    length = int(np.clip(each_topic // count, 100, _PASSAGE_CHARACTERS))
    lexicon, documents = report.lexicon, report.documents
    passage = Passages(lexicon.topics, lexicon.words, report.corpus, documents.content, length)

    def example(row: int, topic: int) -> dict[str, Any]:
        proportions = report.proportions[row]
        main = [k for k in np.argsort(-proportions)[:4].tolist() if proportions[k] >= 0.05 or k == topic]
        return {
            "id": documents.ids[row][:80],
            "about": report.describe(row),
            "mix": list(zip(main, _rounded(proportions[main], 3), strict=True)),
            "runs": passage(row, proportions, topic),
        }

    chosen = typical_documents(report.proportions, report.corpus, count)
    return [[example(row, topic) for row in rows] for topic, rows in enumerate(chosen)]


def _prevalence(prevalence: Prevalence, shown: np.ndarray) -> dict[str, Any]:
    low, high = prevalence.interval
    return {
        "labels": [prevalence.labels[place][:80] for place in shown],
        "total": len(prevalence.labels),
        "assumption": prevalence.assumption,
        "documents": prevalence.num_documents[shown].tolist(),
        "wellFilled": prevalence.well_filled[shown].tolist(),
        "mean": _rounded(prevalence.mean[shown].T),
        "low": _rounded(low[shown].T),
        "high": _rounded(high[shown].T),
    }


def _fullest(prevalence: Prevalence, count: int) -> np.ndarray:
    return prevalence.fullest(min(count, _PREVALENCE_CELLS // prevalence.mean.shape[1]))


def _by_group(prevalence: Prevalence | None) -> dict[str, Any] | None:
    return None if prevalence is None else _prevalence(prevalence, _fullest(prevalence, _GROUPS_SHOWN))


def _over_time(prevalence: Prevalence | None) -> dict[str, Any] | None:
    if prevalence is None or prevalence.starts is None:
        return None
    shown, trend, peaks = _fullest(prevalence, len(prevalence.labels)), prevalence.trend, prevalence.peaks
    return {
        **_prevalence(prevalence, shown),
        "period": prevalence.period,
        "starts": prevalence.starts[shown].astype(np.int64).tolist(),
        "peak": [prevalence.labels[place] for place in peaks],
        "trend": None if trend is None else _rounded(np.column_stack(trend)),
        "direction": None if trend is None else trend.directions,
    }


def _card(card: Card) -> dict[str, Any]:
    return card._asdict() | {"children": list(map(_card, card.children))}


def _history(report: Findings) -> dict[str, Any] | None:
    history = report.fitted.history
    if history is None or not len(history):
        return None
    steps = np.unique(np.linspace(0, len(history) - 1, _HISTORY_POINTS).astype(int))
    return {
        "name": history.objective_name,
        "steps": (steps + 1).tolist(),
        "values": _rounded(history.objective[steps]),
        "seconds": float(history.seconds[-1]),
        "stop": history.stop_reason,
    }


def _settings(report: Findings) -> list[tuple[str, str]]:
    """What it takes to repeat the fit."""
    fitted = report.fitted
    settings = {"model": type(fitted.model).__name__, **vars(fitted.model), **report.settings}
    if (tokenizer := fitted.tokenizer) is not None:
        settings["language"] = ", ".join(tokenizer.languages)
        options = ("stem", "strip_accents", "min_length", "keep_numbers", "keep_mentions")
        settings |= {name: getattr(tokenizer, name) for name in options} | {
            "phrases": bool(tokenizer.phrases)
        }
    for package in ("jaxtopics", "jax"):
        settings.setdefault(f"{package}_version", metadata.version(package))

    def spell(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if getattr(value, "ndim", 0) or isinstance(value, list | tuple):
            return ", ".join(map(str, value))[:200] if np.size(value) < 5 else f"{np.size(value):,} values"
        return "default" if value is None else str(value)[:200]

    hidden = {"command", *(field.name for field in dataclasses.fields(fitted.model) if not field.repr)}  # type: ignore[arg-type]
    shown = {
        name: value for name, value in settings.items() if name not in hidden and type(value) is not dict
    }
    return [(name.replace("_", " "), spell(value)) for name, value in shown.items() if spell(value)]


class Report(Findings):
    """What a model finds in documents. A notebook shows it as a page, and `save` writes that page.

    Args:
        documents: Anything that `transform` accepts. A table or a file brings its ids and columns.
        time: A column of dates, by its name or as one value for each document.
        group: A column of groups, likewise.
        cluster: A column, likewise, that documents share if they are not independent, such as their speech or
            author. By default, the passages of one document are a cluster, or else those with the same `time`.
        period: "hour", "day", "week", "month", "quarter", "year" or "decade". By default, what suits the dates.
        names: Topics' names, as a list or by topic number.
        held_out: Documents that the model did not train on, for its perplexity.
        other_fits: The same model fitted with other seeds, for each topic's stability.
        corpus: The documents already counted in the model's vocabulary, if you have them.
        side_info: What else `transform` takes for this model.
    """

    def html(self) -> str:
        """The page: one file that needs no network."""
        return render(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic_path(path) as temporary:
            temporary.write_bytes(self.html().encode())

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            f'<iframe title="Topics" sandbox="allow-scripts allow-downloads" srcdoc="{html.escape(self.html())}" '
            'style="width:100%;height:820px;border:0"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Report: {self.fitted.num_topics} topics in {len(self.documents):,} documents>"
