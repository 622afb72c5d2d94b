"""The rows of `documents.csv`, a batch at a time, for input of any size."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Iterator

from jaxtopics.analysis.words import Lexicon, topic_names
from jaxtopics.cli import models, reading
from jaxtopics.cli.terminal import counted, tell
from jaxtopics.fitting.fitted import PROPORTIONS_AT_ONCE, Fitted
from jaxtopics.io.sheets import Sheet
from jaxtopics.metadata.cells import listed, unique_names
from jaxtopics.report.findings import documents_sheet
from jaxtopics.report.views import views

BATCH_DOCUMENTS = 50_000


def document_sheets(fitted: Fitted, arguments: argparse.Namespace) -> Iterator[Sheet]:
    num_documents, empty, known, unseen = 0, 0, 0.0, 0.0
    carried: list[str] | None = None
    own_views = views(fitted, Lexicon(fitted), topic_names(fitted))
    for documents in reading.read_for(
        fitted, arguments, min(BATCH_DOCUMENTS, PROPORTIONS_AT_ONCE // fitted.num_topics + 1)
    ):
        if num_documents:
            tell(f"Done {num_documents:,} documents…")
        carried = list(documents.columns) if carried is None else carried
        if late := [
            name for name in documents.columns if name not in carried and any(documents.columns[name])
        ]:
            tell(f"Note: {listed(late)} first came after the header was written, and is left out.")
        documents = dataclasses.replace(
            documents, columns={name: documents.columns[name] for name in carried}
        )
        corpus = fitted.encode(documents)
        proportions = fitted.transform(corpus, **models.side_info_for(fitted, documents))
        sheet = documents_sheet(documents, corpus, proportions, own_views, arguments.top_topics)
        for view in own_views:
            if view.shares is not None:
                sheet = Sheet(unique_names(sheet.names + view.columns), [*sheet.blocks, view.shares(corpus)])
        yield sheet
        num_documents, empty = num_documents + len(corpus), empty + int((corpus.lengths == 0).sum())
        known, unseen = known + corpus.num_tokens, unseen + corpus.unseen.sum()
    tell(
        f"Transformed {counted(num_documents, 'document')}, {empty:,} with no known word. "
        f"{unseen / max(known + unseen, 1):.1%} of the tokens were outside the vocabulary."
    )
