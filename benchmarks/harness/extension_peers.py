"""tomotopy's and topica's matching models. Each returns its answer to a task, and the seconds of training alone."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

import numpy as np

import jaxtopics as jt
from harness import corpora
from harness.extension_tasks import SEEDS, Task
from harness.measuring import CORES, timed

# The passes of a full run. topica's are its defaults. tomotopy has none, and takes as many as topica's samplers.
FULL_RUNS = {
    "supervised": {"tomotopy": 1000, "topica": 25},
    "labeled": {"tomotopy": 1000, "topica": 1000},
    "seeded": {"tomotopy": 1000, "topica": 2000},
    "dmr": {"tomotopy": 1000, "topica": 1000},
    "ngrams": {"topica": 1000},
    "tree": {"tomotopy": 500, "topica": 500},
    "polylingual": {"topica": 1000},
    "hdp": {"tomotopy": 1000, "topica": 150},
}


def tomotopy(task: Task, passes: int) -> tuple[Any, float]:
    import tomotopy as tp

    warnings.filterwarnings("ignore", "The training result may differ")
    size, extras = task.model.num_topics, [{}] * len(task.train)
    if task.name == "supervised":  # it has no intercept, and a prior for responses near 0
        response, model = task.known["response"], tp.SLDAModel(k=size, vars="l", seed=1)
        extras = [{"y": [value]} for value in (response - response.mean()) / response.std()]
    elif task.name == "labeled":
        model = tp.PLDAModel(latent_topics=task.model.free_topics, seed=1)
        extras = [{"labels": [label]} for label in task.known["labels"].tolist()]
    elif task.name == "dmr":
        model = tp.DMRModel(k=size, seed=1)
        model.optim_interval = 50  # as in topica; at its own 10, the regression takes nearly all the time
        extras = [
            {"multi_metadata": row} for row in np.transpose([*task.known["covariates"].values()]).tolist()
        ]
    elif task.name == "seeded":  # with our prior on the seed words
        model, totals = tp.LDAModel(k=size, seed=1), task.train.counts.sum(0)
        for column in _seed_columns(task):
            prior = model.eta + 0.1 * totals[column] * (np.arange(size) == 0)
            model.set_word_prior(corpora.spell(column), prior.tolist())
    else:
        model = tp.HDPModel(seed=1) if task.name == "hdp" else tp.HLDAModel(depth=3, seed=1)
    for tokens, extra in zip(corpora.token_lists(task.train.counts), extras, strict=True):
        model.add_doc(tokens, **extra)
    _, seconds = timed(partial(model.train, passes, workers=CORES))
    if task.name == "supervised":
        new = list(map(model.make_doc, corpora.token_lists(task.test.counts)))
        model.infer(new, workers=CORES)
        return response.mean() + response.std() * np.ravel(list(map(model.estimate, new))), seconds
    live = filter(getattr(model, "is_live_topic", lambda _: True), range(model.k))
    return _in_columns(list(map(model.get_topic_word_dist, live)), model.used_vocabs, task), seconds


def topica(task: Task, passes: int) -> tuple[Any, float]:
    import topica as tc

    size, documents, known = task.model.num_topics, corpora.token_lists(task.train.counts), []
    options: dict[str, Any] = {"keep_theta_draws": False, "num_threads": CORES}
    averaging = {"sample_interval": max(passes // 40, 1)}  # its default, for a full run
    if task.name == "supervised":
        model, known = tc.SupervisedLDA(size), [task.known["response"].tolist()]
    elif task.name == "labeled":  # a label that every document has is a free topic
        free = [f"free {number}" for number in range(task.model.free_topics)]
        model, known = tc.LabeledLDA(), [[[label, *free] for label in task.known["labels"].tolist()]]
        options |= averaging
    elif task.name == "seeded":
        seeds = {"Ebola": list(map(corpora.spell, _seed_columns(task)))}
        model = tc.SeededLDA(seeds, residual=size - len(seeds), alpha=0.1, beta=0.01)
    elif task.name == "dmr":
        model, options = tc.DMR(size, burn_in=passes // 5), options | averaging
        known = [
            np.hstack([own[:, None] == np.unique(own) for own in task.known["covariates"].values()]) * 1.0
        ]
    elif task.name == "ngrams":
        model, documents, options = tc.TopicalNGrams(size, min_count=2), _with_gaps(task.train), {}
    elif task.name == "polylingual":
        languages, order = task.known["languages"], np.argsort(task.known["links"], kind="stable")
        model, options = tc.PolylingualLDA(size), {}
        documents = {
            each: [documents[row] for row in order if languages[row] == each]
            for each in np.unique(languages).tolist()
        }
    elif task.name == "tree":
        model, options = tc.HLDA(), {"num_threads": CORES}
    else:
        model, options = tc.HDP(), {"keep_theta_draws": False}
    data = documents if task.name in ("ngrams", "polylingual") else tc.Corpus.from_documents(documents)
    _, seconds = timed(partial(model.fit, data, *known, iters=passes, **options))
    if task.name == "supervised":
        return model.predict(corpora.token_lists(task.test.counts)), seconds
    if task.name == "polylingual":
        return {
            each: _in_columns(model.topic_word(each), model.vocabulary(each), task) for each in data
        }, seconds
    return _in_columns(model.topic_word, model.vocabulary, task), seconds


def _seed_columns(task: Task) -> list[int]:
    return list(map(task.train.vocabulary.index, SEEDS["Ebola"]))


def _with_gaps(corpus: jt.Corpus) -> list[list[str]]:
    """The words in order. topica breaks a phrase at a word that it drops as rare, so each gap gets one."""
    sequences = corpus.sequences
    words = np.array(list(map(corpora.spell, range(corpus.num_words))), object)[sequences.words]
    for place in np.flatnonzero(~sequences.adjacent):
        words[place] = f"gap{place} {words[place]}"
    return [" ".join(part).split() for part in np.split(words, sequences.offsets[1:-1])]


def _in_columns(topics: Any, vocabulary: Any, task: Task) -> np.ndarray:
    """A word that the peer dropped gets its topic's least probability."""
    matrix = corpora.in_columns(topics, vocabulary, task.train.num_words)
    return np.maximum(matrix, np.min(topics, axis=1, keepdims=True))
