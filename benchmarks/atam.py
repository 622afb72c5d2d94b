"""ATAM against LDA: agreement with the patients' own conditions, and the time of a pass.

python benchmarks atam REVIEWS.tsv SYMPTOMS.txt [--tweets TWEETS.csv] [--only agreement|speed]

REVIEWS is the Druglib data of Gräßer et al. Its drug names are the treatments, for the tweets too.
"""

from __future__ import annotations

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from harness.extension_tasks import REVIEW_COLUMNS
from sklearn.metrics import adjusted_mutual_info_score

import jaxtopics as jt
from jaxtopics.io.documents import Documents, read_documents

RESULTS = Path(__file__).parent / "results" / "atam.json"
MIN_REVIEWS, NUM_TOPICS, SEEDS = 20, 10, range(3)


def agreement(reviews: Documents, lists: dict[str, Any]) -> dict[str, Any]:
    """Both models are fitted on the reviews of the common conditions. Neither sees the conditions."""
    conditions = [condition.strip().lower() for condition in reviews.columns["condition"]]
    common = {name for name, count in Counter(conditions).items() if name and count >= MIN_REVIEWS}
    rows = [row for row, name in enumerate(conditions) if name in common]
    corpus = jt.Corpus.from_texts([reviews.content[row] for row in rows], keep_order=True)
    atam, lda = jt.ATAM(len(common), NUM_TOPICS, **lists), jt.LDA(len(common))

    def score(chances: np.ndarray) -> float:
        return round(adjusted_mutual_info_score([conditions[row] for row in rows], chances.argmax(1)), 3)

    return {
        "reviews": len(rows),
        "conditions": len(common),
        "atam": [score(jt.fit(atam, corpus, seed=seed).ailment_probabilities(corpus)) for seed in SEEDS],
        "lda": [score(jt.fit(lda, corpus, seed=seed).transform(corpus)) for seed in SEEDS],
    }


def time_fit(model: Any, corpus: jt.Corpus) -> tuple[Any, dict[str, float]]:
    """The median of ten passes with surplus topics, and of ten after they are joined."""
    fitted = jt.fit(model, corpus)
    passes = 1000 * np.diff(fitted.history.seconds)
    return fitted, {
        "exploring_ms": round(float(np.median(passes[2:12])), 1),
        "settling_ms": round(float(np.median(passes[-10:])), 1),
        "passes": len(fitted.history),
        "seconds": round(float(fitted.history.seconds[-1]), 2),
    }


def speed(texts: list[str], num_ailments: int, lists: dict[str, Any]) -> dict[str, Any]:
    """LDA gets only as many topics as ATAM has ailments. Every tenth text is held out."""
    corpus = jt.Corpus.from_texts(texts, keep_order=True)
    held_out = np.arange(len(corpus)) % 10 == 9
    result: dict[str, Any] = {
        "tokens": corpus[~held_out].num_tokens,
        "ailments": num_ailments,
        "topics": NUM_TOPICS,
    }
    for name, model in {
        "lda": jt.LDA(num_ailments),
        "atam": jt.ATAM(num_ailments, NUM_TOPICS, **lists),
    }.items():
        fitted, times = time_fit(model, corpus[~held_out])
        result[name] = times | {"perplexity": round(fitted.perplexity(corpus[held_out]))}
    for ailment in fitted.top_ailment_words(5):
        print(
            *(" ".join(words) for words in (ailment.words, ailment.symptoms, ailment.treatments)), sep=" | "
        )
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reviews")
    parser.add_argument("symptoms", help="one phrase a line")
    parser.add_argument("--tweets", help="a file of short texts on health")
    parser.add_argument("--only", choices=["agreement", "speed"])
    arguments = parser.parse_args()
    reviews = read_documents(arguments.reviews, text=REVIEW_COLUMNS)
    lists = {"symptoms": arguments.symptoms, "treatments": reviews.columns["urlDrugName"]}
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    if arguments.only != "speed":
        results["agreement"] = agreement(reviews, lists)
    if arguments.only != "agreement":
        results["reviews"] = speed(reviews.content, 28, lists)
        if arguments.tweets:
            results["tweets"] = speed(read_documents(arguments.tweets).content, 20, lists)
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    print(json.dumps(results))


if __name__ == "__main__":
    main()
