"""Learning from new documents without the old ones.

What was learned becomes the prior: Broderick, Boyd, Wibisono, Wilson and Jordan (2013), "Streaming variational Bayes".
"""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxtopics.api.fit import Interrupted, fit
from jaxtopics.api.fitted import Fitted
from jaxtopics.data.shards import as_prepared
from jaxtopics.evaluation import top_word_ids
from jaxtopics.models.lda import LDA
from jaxtopics.types import InputError, TopicWarning


def update(old: Fitted, documents: Any, keep: float, **settings: Any) -> Fitted:
    if type(old.model) is not LDA:
        raise InputError(
            f"Only LDA can be updated, and this is {type(old.model).__name__}. "
            "Fit all the documents together, starting from topics=fitted.topics."
        )
    if not 0 <= keep <= 1:
        raise InputError(f"keep is {keep}; expected the share of the old counts to keep, from 0 to 1.")
    corpus: Any = as_prepared(documents)
    tokens = 0 if corpus is None else corpus.num_tokens
    if corpus is None:
        corpus = old.encode(Path(documents) if isinstance(documents, str) else documents)  # as `fit` reads it
        tokens = corpus.num_tokens + corpus.unseen.sum()
    elif old.vocabulary is not None:
        corpus = corpus.with_vocabulary(old.vocabulary)
    else:
        old.encode(corpus.sample(1))  # refuses another width
    if not corpus.num_tokens:
        raise InputError(
            "The new documents have no word of the model's vocabulary, so there is nothing to learn."
        )
    learned = jax.device_get(old.parameters)
    prior = learned.eta + keep * np.maximum(np.asarray(old.parameters.concentration) - learned.eta, 0)
    # Softening the prior to finish would weigh the old documents several times.
    options = {"finish_softness": 1.0} | dict(settings.pop("options", None) or {})

    def joined(new: Fitted) -> Fitted:
        parameters = new.parameters._replace(eta=old.eta, sizes=new.sizes + np.float32(keep) * old.sizes)
        earlier = old.provenance.settings
        about = new.provenance.settings | {"updates": earlier.get("updates", 0) + 1}
        about |= {"columns": earlier["columns"]} if "columns" in earlier else {}
        about |= {"last_update": _changes(old, new, float(1 - corpus.num_tokens / tokens))}
        return Fitted.of(
            old.model, parameters, dataclasses.replace(old.provenance, history=new.history, settings=about)
        )

    try:
        model = LDA(old.num_topics, learned.alpha, prior)
        new = joined(
            fit(model, corpus, method="crossfit", topics=learned.topics, options=options, **settings)
        )
    except Interrupted as stop:
        raise Interrupted(joined(stop.fitted)) from None
    for caution in _cautions(old, new):
        warnings.warn(caution, TopicWarning, stacklevel=3)
    return new


def _changes(old: Fitted, new: Fitted, unseen_share: float) -> dict[str, Any]:
    """The fields of an `Update`, as JSON."""
    drift = np.abs(np.asarray(new.topics) - np.asarray(old.topics)).sum(1, dtype=np.float64) / 2
    tops = zip(top_word_ids(old.topics), top_word_ids(new.topics), strict=True)
    kept = np.array([len({*before} & {*after}) / len(before) for before, after in tops])
    taken_over = np.flatnonzero((drift > 0.5) | (kept < 0.5))
    return {"unseen_share": unseen_share, "drift": drift.tolist(), "taken_over": taken_over.tolist()}


def _cautions(old: Fitted, new: Fitted) -> Iterator[str]:
    changes = new.last_update
    assert changes is not None
    if changes.unseen_share > 0.5:
        yield (
            f"{changes.unseen_share:.0%} of the new documents' tokens are outside the model's vocabulary, and were "
            "dropped. If they are on another subject or in another language, fit a new model."
        )
    before, after = ([" ".join(map(str, words)) for words in each.top_words(5)] for each in (old, new))
    for topic in changes.taken_over:
        yield (
            f"The new documents have taken over topic {topic}: it was {before[topic]!r}, and is now "
            f"{after[topic]!r}. Its old name and figures no longer apply."
        )
