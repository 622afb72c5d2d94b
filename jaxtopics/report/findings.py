"""A fitted model applied to documents: everything that the tables, the page and the figures show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtopics.analysis.bins import Bins, clusters_of, groups_of, times_of
from jaxtopics.analysis.prevalence import Prevalence, prevalence_in
from jaxtopics.analysis.proportions import from_words_alone
from jaxtopics.analysis.quality import quality
from jaxtopics.analysis.words import Lexicon, Names, topic_names
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.matrices import counts_of_frame
from jaxtopics.evaluation import coherence
from jaxtopics.evaluation.words import largest
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.io.documents import Documents, read_documents
from jaxtopics.io.sheets import Sheet
from jaxtopics.metadata.categories import category_key
from jaxtopics.metadata.cells import as_list, cell_text, is_frame, unique_names
from jaxtopics.report.views import View, views
from jaxtopics.types import InputError


class MeasuredView(NamedTuple):
    view: View
    shares: Float[np.ndarray, "D cards"] | None = None
    over_time: Prevalence | None = None
    by_group: Prevalence | None = None


class Findings:
    """The part of a `Report` that knows no HTML."""

    def __init__(
        self,
        fitted: Fitted,
        documents: Any,
        *,
        time: Any = None,
        group: Any = None,
        cluster: Any = None,
        period: str | None = None,
        names: Names = None,
        held_out: Any = None,
        other_fits: Sequence[Fitted] = (),
        title: str = "Topics",
        corpus: Corpus | None = None,
        **side_info: Any,
    ) -> None:
        self.fitted, self.title, self.lexicon = fitted, title, Lexicon(fitted)
        self.names = topic_names(fitted, names)
        self.documents = _as_documents(documents, fitted)
        self.corpus = fitted.encode(self.documents) if corpus is None else corpus
        if not self.corpus.counts.nnz:
            raise InputError("None of the documents has a word of the model's vocabulary.")
        self._times = None if time is None else times_of(self.documents, time, period)
        self._groups = None if group is None else groups_of(self.documents, group)
        cluster = self.documents.parent_column if cluster is None else cluster
        self._clusters = (
            getattr(self._times, "dates", None) if cluster is None else clusters_of(self.documents, cluster)
        )
        self._labels = side_info.get("labels")
        self.settings = fitted.provenance.settings | quality(fitted, held_out, other_fits)
        self.proportions: Float[np.ndarray, "D K"] = fitted.transform(self.corpus, **side_info)

    @cached_property
    def coherence(self) -> Float[np.ndarray, " K"]:
        """The NPMI of each topic's ten top words in these documents."""
        if self.fitted.num_words < 2:
            return np.full(self.fitted.num_topics, np.nan)
        return coherence(self.lexicon.topics, Corpus(self.corpus.counts))

    @cached_property
    def over_time(self) -> Prevalence | None:
        return None if self._times is None else self._prevalence(self._times, *self._comparable)

    @cached_property
    def by_group(self) -> Prevalence | None:
        return None if self._groups is None else self._prevalence(self._groups, *self._comparable)

    @cached_property
    def _comparable(self) -> tuple[Float[np.ndarray, "D K"], float]:
        """Proportions that owe nothing to the labels or covariates by which they may be compared."""
        if not self.fitted.model.learns_from_metadata:
            return self.proportions, 1.0
        labels = self._labels
        classes = {category_key(name) for name in getattr(self.fitted.model, "classes", ())}
        if (
            labels is None
            and self._groups is not None
            and classes >= set(map(category_key, self._groups.labels))
        ):
            labels = np.array([*self._groups.labels, None], object)[self._groups.of_document].tolist()
        return from_words_alone(
            self.fitted, self.corpus, labels, getattr(self._clusters, "of_document", None)
        )

    def _prevalence(self, bins: Bins | None, shares: np.ndarray, inflation: float = 1.0) -> Prevalence | None:
        """Empty documents hold only the prior, so they do not count."""
        if bins is None or not (counted := (self.corpus.lengths > 0) & (bins.of_document >= 0)).any():
            return None
        return prevalence_in(bins, shares, counted, self._clusters, inflation)

    def describe(self, row: int) -> list[str]:
        """A document's period and group, where it has them."""
        found = [
            bins for bins in (self._times, self._groups) if bins is not None and bins.of_document[row] >= 0
        ]
        return [bins.labels[bins.of_document[row]][:80] for bins in found]

    @cached_property
    def views(self) -> list[MeasuredView]:
        def measure(view: View) -> MeasuredView:
            if view.shares is None:
                return MeasuredView(view)
            shares = view.shares(self.corpus)
            return MeasuredView(
                view, shares, self._prevalence(self._times, shares), self._prevalence(self._groups, shares)
            )

        return list(map(measure, views(self.fitted, self.lexicon, self.names)))

    @cached_property
    def topics_sheet(self) -> Sheet:
        measures = {"coherence": self.coherence}
        if "stability" in self.settings:
            measures["stability"] = np.array(self.settings["stability"]["topics"])
        return topics_sheet(self.lexicon, self.names, measures)

    def sheets(self, top_topics: int | None = None) -> dict[str, Sheet]:
        """Every table, by the stem of its file's name. With `top_topics`, each document lists only so many."""
        sheets = {
            "topics": self.topics_sheet,
            "documents": documents_sheet(
                self.documents, self.corpus, self.proportions, [each.view for each in self.views], top_topics
            ),
        }
        if self.over_time is not None:
            sheets["prevalence_over_time"] = self.over_time.sheet(self.names)
            if (trend := self.over_time.trend) is not None:
                peaks = [self.over_time.labels[place] for place in self.over_time.peaks]
                topics = {"topic": np.arange(len(peaks)), "name": self.names, "trend": trend.directions}
                sheets["trends"] = Sheet.of({**topics, **trend._asdict(), "peak": peaks})
        if self.by_group is not None:
            sheets["prevalence_by_group"] = self.by_group.sheet(self.names)
        for view, shares, over_time, by_group in self.views:
            sheets[f"{view.noun}s"] = view.sheet
            if shares is not None:
                header = unique_names([id_name(self.documents), *view.columns])
                sheets[f"document_{view.noun}s"] = Sheet(header, [self.documents.ids, shares])
            for suffix, found in (("over_time", over_time), ("by_group", by_group)):
                if found is not None:
                    sheets[f"{view.noun}s_{suffix}"] = found.sheet(
                        [card.title for card in view.cards], view.noun
                    )
        return sheets


def topics_sheet(lexicon: Lexicon, names: list[str], measures: Mapping[str, Any], count: int = 20) -> Sheet:
    columns = {"topic": np.arange(len(names)), "name": names, "size": lexicon.sizes, **measures}
    words, distinctive = (list(map(" ".join, lexicon.top(count, weight))) for weight in (0.0, 0.6))
    return Sheet.of(columns | {"words": words, "distinctive_words": distinctive})


def documents_sheet(
    documents: Documents,
    corpus: Corpus,
    proportions: Float[np.ndarray, "D K"],
    own_views: Sequence[View] = (),
    top_topics: int | None = None,
) -> Sheet:
    """A column of the user's that has the name of one of ours becomes `NAME_2`.

    With `top_topics`, the numbers and shares of so many topics take the place of a column for each.
    """
    added: dict[str, Any] = {"tokens": corpus.lengths}
    for view in own_views:
        added |= {} if view.predictions is None else view.predictions(proportions)
    own, blocks = [f"topic_{topic}" for topic in range(proportions.shape[1])], [proportions]
    if top_topics is not None:
        topics = largest(proportions, top_topics)
        own = [f"{name}_{rank + 1}" for name in ("top_topic", "top_share") for rank in range(topics.shape[1])]
        blocks = [*topics.T, np.take_along_axis(proportions, topics, 1)]
    own += added
    names = unique_names([*own, id_name(documents), *documents.columns])
    names.insert(0, names.pop(len(own)))
    return Sheet(names, [documents.ids, *blocks, *added.values(), *documents.columns.values()])


def id_name(documents: Documents) -> str:
    return "id" if documents.id_column in (None, "column_1") else str(documents.id_column)


def _as_documents(data: Any, fitted: Fitted) -> Documents:
    if isinstance(data, Documents):
        return data
    is_table = type(data) is dict or (is_frame(data) and counts_of_frame(data) is None)
    if isinstance(data, str | Path) or is_table:
        return read_documents(data, num_words=fitted.num_words)
    is_matrix = isinstance(data, Corpus) or getattr(data, "ndim", 1) == 2
    items = [] if is_matrix else as_list(data)
    if any(isinstance(item, dict) for item in items[:1]):
        return read_documents(items)
    content: Any = list(map(cell_text, items)) if any(isinstance(item, str) for item in items) else items
    if not content or not any(isinstance(part, str) for item in content for part in item[:1]):
        content = fitted.encode(data if is_matrix else items)
    return Documents(content, [str(row + 1) for row in range(len(content))])
