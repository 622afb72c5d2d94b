"""For each extension of LDA: a model, a split of a real corpus, and one measure for every tool."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxtopics as jt
from harness import corpora
from jaxtopics.evaluation.completion import infer_proportions
from jaxtopics.fitting.select import without_new_words

REVIEW_COLUMNS = "benefitsReview", "sideEffectsReview", "commentsReview"
SEEDS = {"Ebola": ["ebola", "outbreak", "virus"]}
MODELS = {
    "supervised": jt.SupervisedLDA(20),
    "labeled": jt.LabeledLDA(4),
    "seeded": jt.SeededLDA(30, seeds=SEEDS),
    "dmr": jt.DMR(30),
    "ngrams": jt.TopicalNGrams(20),
    "tree": jt.TopicTree((1, 10, 50)),
    "polylingual": jt.PolylingualLDA(40),
    "hdp": jt.HDP(),
}


class Task(NamedTuple):
    name: str
    train: jt.Corpus
    test: jt.Corpus
    known: dict[str, Any]  # of the training documents
    truth: Any = None  # the test documents' responses or languages

    @property
    def model(self) -> Any:
        return MODELS[self.name]

    @property
    def measure(self) -> str:
        return {"supervised": "r_squared", "polylingual": "retrieval"}.get(self.name, "perplexity")

    def answer(self, fitted: Any) -> Any:
        """What `judge` takes: predictions, each language's topics, or topics."""
        if self.name == "supervised":
            return fitted.predict(self.test)
        if self.name == "polylingual":
            return {language: fitted.topics_in(language) for language in fitted.languages}
        return np.asarray(fitted.topics)

    def judge(self, answer: Any) -> dict[str, Any]:
        if self.name == "supervised":
            return {"r_squared": float(1 - np.mean((answer - self.truth) ** 2) / self.truth.var())}
        if self.name == "polylingual":
            return _retrieval(answer, self.test, self.truth)
        return {
            "perplexity": jt.evaluation.perplexity(answer, self.test.counts),
            "npmi": float(np.mean(jt.evaluation.coherence(answer, self.train.counts))),
            "topics": len(answer),
        }


def make_task(name: str, path: str) -> Task:
    """Every tenth document is held out, or every fifth review or set of translations."""
    if Path(path).is_dir():
        corpus = jt.Corpus(corpora.load(path)[1])
    else:
        documents = jt.read_documents(path, text=REVIEW_COLUMNS if name == "supervised" else None)
        corpus = jt.Corpus.from_texts(documents.content, keep_order=True)
    held = np.arange(len(corpus)) % (5 if name == "supervised" else 10) == 0
    columns: dict[str, np.ndarray] = {}
    if name == "supervised":
        columns = {"response": documents.numbers("rating")}
    elif name == "labeled":
        columns = {"labels": np.array(documents.column("source"))}
    elif name == "dmr":
        quarters = documents.dates("date").astype("datetime64[M]").astype(int) // 3
        columns = {"source": np.array(documents.column("source")), "quarter": np.char.mod("q%d", quarters)}
    elif name == "polylingual":
        links = np.unique([each.partition("/")[2] for each in documents.ids], return_inverse=True)[1]
        columns, held = {"languages": np.array(documents.column("language")), "links": links}, links % 5 == 4
    train = ~held & (corpus.lengths > 0)  # the peers refuse empty documents
    everything = without_new_words(corpus, corpus[train])
    test = held & ((everything.lengths > 0) | (name == "polylingual"))  # translations must stay in step
    known = {key: values[train] for key, values in columns.items()}
    truth = columns.get("response", columns.get("languages", held))[test]
    return Task(
        name, corpus[train], everything[test], {"covariates": known} if name == "dmr" else known, truth
    )


def _retrieval(topics: dict[str, np.ndarray], held: jt.Corpus, languages: np.ndarray) -> dict[str, float]:
    """How often an English paragraph's nearest one in another language, by Hellinger distance, is its translation."""

    def roots(language: str) -> np.ndarray:
        table, counts = (
            jax.device_put(topics[language].T.astype(np.float32)),
            held[languages == language].counts,
        )
        priors = np.full((counts.shape[0], table.shape[1]), 0.1, np.float32)
        return np.sqrt(infer_proportions(jt.LDA(table.shape[1]), None, table, counts, priors))

    english = roots("en")
    found = {
        each: float(np.mean((english @ roots(each).T).argmax(1) == np.arange(len(english))))
        for each in topics.keys() - {"en"}
    }
    return {
        "retrieval": float(np.mean(list(found.values()))),
        "german": found["de"],
        "chance": 1 / len(english),
    }
