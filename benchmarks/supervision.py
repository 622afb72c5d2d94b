"""The supervised models against tomotopy's and topica's: time and held-out quality, on the same tokens.

python benchmarks/supervision.py REVIEWS.tsv TWEETS.csv [--only PART ...]

REVIEWS is the Druglib data of Gräßer et al., and TWEETS is Health News in Twitter (Karami et al.).
"""

from __future__ import annotations

import argparse
import json
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness.measuring import CORES, in_fresh_process, timed

import jaxtopics as jt

RESULTS = Path(__file__).parent / "results" / "supervision.json"
REVIEW_COLUMNS = "benefitsReview", "sideEffectsReview", "commentsReview"
SIZES = {"supervised": 20, "labeled": 20, "seeded": 30, "dmr": 30}
SEEDS = {"Ebola": ["ebola", "outbreak", "virus"]}


class Task(NamedTuple):
    name: str
    train: jt.Corpus
    test: jt.Corpus
    known: dict[str, Any]  # of the training documents
    truth: Any = None  # the test documents' responses

    @property
    def size(self) -> int:
        return SIZES[self.name]

    @property
    def sweeps(self) -> tuple[int, ...]:
        """Of a peer's sampler: a short run, and a longer one unless a regression makes that slow."""
        return (100,) if self.name == "dmr" else (100, 500)

    @property
    def free_topics(self) -> int:
        return self.size - len(set(self.known["labels"]))


Run = tuple[str, float, Any]  # the tool, its seconds, and its predictions or its topics


def make_task(name: str, documents: jt.Documents, corpus: jt.Corpus) -> Task:
    """Every fifth review or tenth tweet is held out. Empty documents go, since the peers refuse them."""
    held = np.arange(len(corpus)) % (5 if name == "supervised" else 10) == 0
    corpus = corpus.with_vocabulary(np.array(corpus.vocabulary)[corpus[~held].counts.sum(0) > 0].tolist())
    train, test = ~held & (corpus.lengths > 0), held & (corpus.lengths > 0)
    if name == "supervised":
        ratings = documents.numbers("rating")
        return Task(name, corpus[train], corpus[test], {"response": ratings[train]}, ratings[test])
    sources = np.array(documents.column("source"))[train].tolist()
    quarters = [
        f"q{month // 3}" for month in documents.dates("date")[train].astype("datetime64[M]").astype(int)
    ]
    known = {"labeled": {"labels": sources}, "dmr": {"covariates": {"source": sources, "quarter": quarters}}}
    return Task(name, corpus[train], corpus[test], known.get(name, {}))


def token_lists(corpus: jt.Corpus) -> list[list[str]]:
    words = np.repeat(np.array(corpus.vocabulary, object)[corpus.counts.indices], corpus.counts.data)
    return [part.tolist() for part in np.split(words, np.cumsum(corpus.lengths)[:-1])]


def in_columns(topics: Any, words: Any, corpus: jt.Corpus) -> np.ndarray:
    places = {word: place for place, word in enumerate(words)}
    return np.asarray(topics)[:, [places[word] for word in corpus.vocabulary]]


def ours(*fields: Any) -> Run:
    """For a fresh process, so that the time includes compiling, and importing Optax."""
    task = Task(*fields)
    model = {
        "supervised": lambda: jt.SupervisedLDA(task.size),
        "labeled": lambda: jt.LabeledLDA(task.free_topics),
        "seeded": lambda: jt.SeededLDA(task.size, seeds=SEEDS),
        "dmr": lambda: jt.DMR(task.size),
    }[task.name]()
    fitted, seconds = timed(lambda: jt.fit(model, task.train, progress=False, **task.known))
    return (
        "jaxtopics",
        seconds,
        np.asarray(fitted.topics) if task.truth is None else fitted.predict(task.test),
    )


def tomotopy(task: Task) -> Iterator[Run]:
    import tomotopy as tp

    warnings.filterwarnings("ignore", "The training result may differ")
    extras: list[dict[str, Any]] = [{}] * len(task.train)
    if task.name == "supervised":  # it has no intercept, and a prior for responses near 0
        response = task.known["response"]
        model = tp.SLDAModel(k=task.size, vars="l", seed=1)
        extras = [{"y": [value]} for value in (response - response.mean()) / response.std()]
    elif task.name == "labeled":
        model = tp.PLDAModel(latent_topics=task.free_topics, seed=1)
        extras = [{"labels": [label]} for label in task.known["labels"]]
    elif task.name == "dmr":
        model = tp.DMRModel(k=task.size, seed=1)
        model.optim_interval = 50  # as in topica; at its own 10, the regression takes nearly all the time
        extras = [
            {"multi_metadata": list(row)} for row in zip(*task.known["covariates"].values(), strict=True)
        ]
    else:
        model, totals = tp.LDAModel(k=task.size, seed=1), task.train.counts.sum(0)
        for word in SEEDS["Ebola"]:
            prior = model.eta + 0.1 * totals[task.train.vocabulary.index(word)] * (np.arange(task.size) == 0)
            model.set_word_prior(word, prior.tolist())
    for tokens, extra in zip(token_lists(task.train), extras, strict=True):
        model.add_doc(tokens, **extra)
    seconds = 0.0
    for sweeps in task.sweeps:
        seconds += timed(partial(model.train, sweeps - model.global_step, workers=CORES))[1]
        if task.truth is None:
            topics = list(map(model.get_topic_word_dist, range(model.k)))
            yield f"tomotopy:{sweeps}", seconds, in_columns(topics, model.used_vocabs, task.train)
        else:
            new = list(map(model.make_doc, token_lists(task.test)))
            model.infer(new, workers=CORES)
            scores = np.ravel([model.estimate(document) for document in new])
            yield f"tomotopy:{sweeps}", seconds, response.mean() + response.std() * scores


def topica(task: Task, inference: str = "gibbs") -> Iterator[Run]:
    import topica as tc

    corpus = tc.Corpus.from_documents(token_lists(task.train))
    quiet = {"keep_theta_draws": False, "num_threads": CORES, "progress": False}
    if task.name == "supervised":
        model = tc.SupervisedLDA(task.size, inference=inference)
        steps = task.sweeps[-1] if inference == "gibbs" else 25  # its default
        _, seconds = timed(partial(model.fit, corpus, task.known["response"].tolist(), iters=steps, **quiet))
        yield f"topica:{steps}", seconds, model.predict(token_lists(task.test))
        return
    for sweeps in task.sweeps:
        known, options = [], {"iters": sweeps, **quiet}
        if task.name == "seeded":
            model = tc.SeededLDA(SEEDS, residual=task.size - len(SEEDS), alpha=0.1, beta=0.01)
        elif task.name == "labeled":  # a label that every document has is a free topic
            free = [f"free {number}" for number in range(task.free_topics)]
            model, known = tc.LabeledLDA(), [[[label, *free] for label in task.known["labels"]]]
        else:
            model = tc.DMR(task.size, burn_in=sweeps // 5)
            columns = task.known["covariates"].values()
            known = [
                np.hstack([np.array(cells)[:, None] == np.unique(cells) for cells in columns]).astype(float)
            ]
        if task.name != "seeded":
            options["sample_interval"] = sweeps // 40
        _, seconds = timed(partial(model.fit, corpus, *known, **options))
        yield f"topica:{sweeps}", seconds, in_columns(model.topic_word, model.vocabulary, task.train)


def r_squared(predictions: Any, truth: np.ndarray) -> float:
    return round(float(1 - np.mean((predictions - truth) ** 2) / truth.var()), 3)


def race(task: Task) -> dict[str, Any]:
    result: dict[str, Any] = {
        "documents": len(task.train),
        "tokens": task.train.num_tokens,
        "topics": task.size,
    }
    for tool, seconds, found in chain([in_fresh_process(ours, *task)], topica(task), tomotopy(task)):
        if task.truth is None:
            quality = {"perplexity": round(jt.evaluation.perplexity(found, task.test.counts))}
        else:
            quality = {"r_squared": r_squared(found, task.truth)}
        result[tool] = {"seconds": round(seconds, 2), **quality}
        print(task.name, tool, result[tool], flush=True)
    return result


def against_two_steps(task: Task, seeds: range = range(3)) -> dict[str, list[float]]:
    """R² by seed, beside ridge regression on plain LDA's proportions, and topica's default, variational EM."""
    from sklearn.linear_model import RidgeCV

    result: dict[str, list[float]] = {"supervised": [], "lda_then_ridge": []}
    for seed in seeds:
        supervised = jt.fit(jt.SupervisedLDA(task.size), task.train, seed=seed, **task.known)
        result["supervised"].append(r_squared(supervised.predict(task.test), task.truth))
        plain = jt.fit(jt.LDA(task.size), task.train, seed=seed)
        ridge = RidgeCV(np.geomspace(0.01, 10, 7)).fit(plain.transform(task.train), task.known["response"])
        result["lda_then_ridge"].append(r_squared(ridge.predict(plain.transform(task.test)), task.truth))
    ((_, _, predictions),) = topica(task, "variational")
    return result | {"topica_variational": [r_squared(predictions, task.truth)]}


def places(corpus: jt.Corpus) -> dict[str, Any]:
    """For each K and seed: topic 0's name and words, and its share of the tokens of "ebola"."""
    result = {}
    for size, seed in [*((20, seed) for seed in range(5)), *((50, seed) for seed in range(3))]:
        fitted = jt.fit(jt.SeededLDA(size, seeds=SEEDS), corpus, seed=seed)
        counts = np.asarray(fitted.topics[:, corpus.vocabulary.index("ebola")] * fitted.sizes)
        words = " ".join(fitted.top_words(6)[0])
        result[f"K={size}, seed {seed}"] = f"{fitted.names[0]}: {words} ({counts[0] / counts.sum():.0%})"
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reviews")
    parser.add_argument("tweets")
    parser.add_argument("--only", nargs="+", choices=[*SIZES, "two_steps", "places"])
    arguments = parser.parse_args()
    tables = jt.read_documents(arguments.reviews, text=REVIEW_COLUMNS), jt.read_documents(arguments.tweets)
    reviews, tweets = ((table, jt.Corpus.from_texts(table.texts)) for table in tables)
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in arguments.only or [*SIZES, "two_steps", "places"]:
        if name == "places":
            results[name] = places(tweets[1])
        elif name == "two_steps":
            results[name] = against_two_steps(make_task("supervised", *reviews))
        else:
            results[name] = race(make_task(name, *reviews if name == "supervised" else tweets))
        print(name, json.dumps(results[name]), flush=True)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
