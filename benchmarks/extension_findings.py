"""Whether the extensions of LDA find what they are for.

python benchmarks extension-findings planted
python benchmarks extension-findings ratings drug_reviews.tsv
python benchmarks extension-findings seeds health_tweets.csv
python benchmarks extension-findings phrases NEWS
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import jax
import numpy as np
from harness.extension_tasks import SEEDS, make_task
from harness.records import Results, Row, command_line

import jaxtopics as jt

PLANTED = {  # documents, words, tokens in a document, α, η
    "plain": (2000, 2000, 100, 0.1, 0.03),
    "small": (1000, 2000, 100, 0.1, 0.05),
    "vague": (3000, 1000, 150, 0.3, 0.1),
    "uneven": (2000, 2000, 100, 0.1, 0.03),
    "short": (10_000, 2000, 12, 0.1, 0.03),
}


def planted(_: None) -> Iterator[Row]:
    """The HDP's number of topics. Uneven topics have their shares of α from a flat Dirichlet."""
    for case, (documents, words, length, alpha, eta) in PLANTED.items():
        for size, seed in product((10, 50), range(3)):
            weights = size * np.random.default_rng(seed).dirichlet(np.ones(size)) if case == "uneven" else 1
            counts = jt.random.sample_lda(
                jax.random.key(seed), num_documents=documents, num_words=words, num_topics=size,
                length=length, alpha=alpha * weights, eta=eta,
            ).counts  # fmt: skip
            found = jt.fit(jt.HDP(), counts, seed=seed).num_topics
            yield {"case": case, "topics": size, "seed": seed, "found": found}


def ratings(path: str) -> Iterator[Row]:
    """Held-out R², beside that of ridge regression on plain LDA's proportions."""
    from sklearn.linear_model import RidgeCV

    task = make_task("supervised", path)
    for seed in range(3):
        supervised = jt.fit(task.model, task.train, seed=seed, **task.known)
        plain = jt.fit(jt.LDA(task.model.num_topics), task.train, seed=seed)
        ridge = RidgeCV(np.geomspace(0.01, 10, 7)).fit(plain.transform(task.train), task.known["response"])
        yield {
            "topics": plain.num_topics,
            "seed": seed,
            "supervised": task.judge(supervised.predict(task.test))["r_squared"],
            "lda_then_ridge": task.judge(ridge.predict(plain.transform(task.test)))["r_squared"],
        }


def seeds(path: str) -> Iterator[Row]:
    """Topic 0's name and words, and its share of the tokens of "ebola"."""
    corpus = jt.Corpus.from_texts(jt.read_documents(path).texts)
    for size, seed in [*((20, seed) for seed in range(5)), *((50, seed) for seed in range(3))]:
        fitted = jt.fit(jt.SeededLDA(size, seeds=SEEDS), corpus, seed=seed)
        counts = np.asarray(fitted.topics[:, corpus.vocabulary.index("ebola")] * fitted.sizes, float)
        words, share = " ".join(fitted.top_words(6)[0]), float(counts[0] / counts.sum())
        yield {"topics": size, "seed": seed, "name": fitted.names[0], "words": words, "share": share}


def phrases(path: str) -> Iterator[Row]:
    """Perplexity beside LDA's, each under its own predictive distribution, on the same held-out tokens."""
    task = make_task("ngrams", path)
    ngrams, lda = (jt.fit(model, task.train) for model in (task.model, jt.LDA(task.model.num_topics)))
    uses = sorted((phrase for own in ngrams.top_phrases(3) for phrase in own), key=lambda each: -each.uses)
    yield {
        "topics": lda.num_topics,
        "seed": 0,
        "ngrams": ngrams.perplexity(task.test),
        "lda": lda.perplexity(task.test),
        "most_used": ", ".join(list(dict.fromkeys(phrase.text for phrase in uses))[:10]),
    }


def main() -> None:
    findings = {each.__name__: each for each in (planted, ratings, seeds, phrases)}
    parser = command_line(__doc__, "extension_findings")
    parser.add_argument("finding", choices=findings)
    parser.add_argument("corpus", nargs="?")
    arguments = parser.parse_args()
    results = Results(arguments.results, ("finding", "case", "topics", "seed"))
    results.add({"finding": arguments.finding} | row for row in findings[arguments.finding](arguments.corpus))
    results.publish_by("finding")


if __name__ == "__main__":
    main()
