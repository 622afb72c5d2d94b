"""Learning from new documents without the old ones.

What was learned becomes the prior: Broderick, Boyd, Wibisono, Wilson and Jordan (2013), "Streaming variational Bayes".
"""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxtopics.api.fit import Interrupted, fit
from jaxtopics.api.fitted import Fitted
from jaxtopics.data.shards import as_prepared
from jaxtopics.models.lda import LDA
from jaxtopics.types import InputError


def update(old: Fitted, documents: Any, keep: float, **settings: Any) -> Fitted:
    if type(old.model) is not LDA:
        raise InputError(
            f"Only LDA can be updated, and this is {type(old.model).__name__}. "
            "Fit all the documents together, starting from topics=fitted.topics."
        )
    if not 0 <= keep <= 1:
        raise InputError(f"keep is {keep}; expected the share of the old counts to keep, from 0 to 1.")
    corpus: Any = as_prepared(documents)
    if corpus is None:
        corpus = old.encode(Path(documents) if isinstance(documents, str) else documents)  # as `fit` reads it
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
        return Fitted.of(
            old.model, parameters, dataclasses.replace(old.provenance, history=new.history, settings=about)
        )

    try:
        model = LDA(old.num_topics, learned.alpha, prior)
        return joined(
            fit(model, corpus, method="crossfit", topics=learned.topics, options=options, **settings)
        )
    except Interrupted as stop:
        raise Interrupted(joined(stop.fitted)) from None
