"""The HDP, topical n-grams, the topic tree and polylingual LDA, beside tomotopy's and topica's.

python benchmarks/structure.py {hdp,ngrams,tree,phrases} TEXTS
python benchmarks/structure.py polylingual PARAGRAPHS
python benchmarks/structure.py planted

PARAGRAPHS has a column "language", and ids such as "de/Article/4". Every fit has a fresh process, and its clock
covers training alone, with jaxtopics' packing and compilation.
"""

from __future__ import annotations

import argparse
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from harness.measuring import CORES, in_fresh_process, timed

import jaxtopics as jt
from jaxtopics.evaluation.completion import infer_proportions

RESULTS = Path(__file__).parent / "results" / "structure.json"
MODELS = {
    "hdp": jt.HDP(),
    "ngrams": jt.TopicalNGrams(20),
    "tree": jt.TopicTree((1, 10, 50)),
    "polylingual": jt.PolylingualLDA(40),
}
PEERS = {"hdp": ("tomotopy", "topica"), "tree": ("tomotopy", "topica")}
SHORT_FIT = 12  # passes

Fit = tuple[Any, float]  # topics, or for polylingual LDA each language's; and the seconds


def ours(name: str, corpus: jt.Corpus, known: dict[str, Any], steps: int | None) -> Fit:
    warnings.simplefilter("ignore", jt.TruncationWarning)
    fitted, seconds = timed(lambda: jt.fit(MODELS[name], corpus, max_steps=steps, **known))
    topics = (
        {each: fitted.topics_in(each) for each in fitted.languages} if known else np.asarray(fitted.topics)
    )
    return topics, seconds


def peer(tool: str, name: str, corpus: jt.Corpus, known: dict[str, Any], sweeps: int) -> Fit:
    """At its default settings. It reads the columns' numbers as words."""
    assert corpus.sequences is not None
    words = corpus.sequences.words.astype(str).astype(object)
    if name == "ngrams":  # topica breaks a phrase at a word that it drops as rare
        for place in np.flatnonzero(~corpus.sequences.adjacent):
            words[place] = f"gap{place} {words[place]}"
    documents = [" ".join(part).split() for part in np.split(words, corpus.sequences.offsets[1:-1])]

    def in_columns(topics: Any, vocabulary: Any) -> np.ndarray:
        rows = np.repeat(np.min(topics, axis=1, keepdims=True), corpus.num_words, 1)
        rows[:, list(map(int, vocabulary))] = topics
        return rows

    if tool == "tomotopy":
        import tomotopy

        model = tomotopy.HDPModel(seed=0) if name == "hdp" else tomotopy.HLDAModel(depth=3, seed=0)
        for document in filter(None, documents):
            model.add_doc(document)
        _, seconds = timed(lambda: model.train(sweeps, workers=CORES))
        topics = [model.get_topic_word_dist(k) for k in range(model.k) if model.is_live_topic(k)]
        return in_columns(topics, model.used_vocabs), seconds

    import topica

    if known:
        order = np.argsort(known["links"], kind="stable")
        languages = sorted(set(known["languages"].tolist()))
        aligned = {
            each: [documents[row] for row in order if known["languages"][row] == each] for each in languages
        }
        model, seconds = timed(
            lambda: topica.PolylingualLDA(MODELS[name].num_topics).fit(aligned, iters=sweeps)
        )
        return {
            each: in_columns(model.topic_word(each), model.vocabulary(each)) for each in languages
        }, seconds
    model = {
        "hdp": topica.HDP,
        "tree": topica.HLDA,
        "ngrams": lambda: topica.TopicalNGrams(MODELS[name].num_topics, min_count=2),
    }[name]()
    threads = {"num_threads": CORES} if name == "tree" else {}
    _, seconds = timed(lambda: model.fit(list(filter(None, documents)), iters=sweeps, **threads))
    return in_columns(model.topic_word, model.vocabulary), seconds


def retrieval(topics: dict[str, np.ndarray], held: jt.Corpus, languages: np.ndarray) -> dict[str, float]:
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


def race(name: str, path: str, sweeps: int) -> dict[str, Any]:
    """Every tenth text is held out, or of linked paragraphs every fifth."""
    documents = jt.read_documents(path)
    corpus, known = jt.Corpus.from_texts(documents.content, keep_order=True), {}
    held = np.arange(len(corpus)) % 10 == 9
    if name == "polylingual":
        languages = np.array(documents.column("language"))
        links = np.unique([each.partition("/")[2] for each in documents.ids], return_inverse=True)[1]
        held = links % 5 == 4
        known = {"languages": languages[~held], "links": links[~held]}
    training, test = corpus[~held], corpus[held]

    def judge(fit: Fit) -> dict[str, Any]:
        topics, seconds = fit
        scores = retrieval(topics, test, languages[held]) if known else {
            "topics": len(topics),
            "perplexity": jt.evaluation.perplexity(topics, test.counts, alpha=0.1),
            "npmi": float(np.mean(jt.evaluation.coherence(topics, training.counts))),
        }  # fmt: skip
        return {key: round(value, 3) for key, value in {"seconds": seconds, **scores}.items()}

    rows: dict[str, Any] = {"sweeps": sweeps, "cores": CORES}
    runs: dict[str, Callable[[], Fit]] = {
        tool: lambda tool=tool: in_fresh_process(peer, tool, name, training, known, sweeps)
        for tool in PEERS.get(name, ["topica"])
    }
    for steps in (SHORT_FIT, None):
        runs[f"jaxtopics, {steps or 'all'} passes"] = lambda steps=steps: in_fresh_process(
            ours, name, training, known, steps
        )
    for label, run in runs.items():
        rows[label] = judge(run())
        print(label, rows[label], flush=True)
    return rows


def planted() -> dict[str, list[int]]:
    """The HDP's number of topics on corpora of 2,000 documents of 100 tokens, over 2,000 words."""

    def found(num_topics: int, seed: int) -> int:
        sample = jt.random.sample_lda(
            jax.random.key(seed), num_documents=2000, num_words=2000, num_topics=num_topics, length=100
        )
        return jt.fit(jt.HDP(), sample.counts, seed=seed).num_topics

    return {str(num_topics): [found(num_topics, seed) for seed in range(3)] for num_topics in (10, 50)}


def phrases(path: str) -> dict[str, Any]:
    """Topical n-grams against LDA, each under its own predictive distribution, on the same held-out tokens."""
    corpus = jt.Corpus.from_texts(jt.read_documents(path).content, keep_order=True)
    held = np.arange(len(corpus)) % 10 == 9
    ngrams, lda = (jt.fit(model, corpus[~held]) for model in (MODELS["ngrams"], jt.LDA(20)))
    return {
        "ngrams": round(ngrams.perplexity(corpus[held])),
        "lda": round(lda.perplexity(corpus[held])),
        "first_phrases": [own[0].text for own in ngrams.top_phrases(1) if own],
        "found_soviet_union": any(
            each.text == "soviet union" for own in ngrams.top_phrases(5) for each in own
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=[*MODELS, "phrases", "planted"])
    parser.add_argument("path", nargs="?")
    parser.add_argument("--sweeps", type=int, default=200, help="of the peers' samplers")
    task, path, sweeps = vars(parser.parse_args()).values()
    result = (
        planted() if task == "planted" else phrases(path) if task == "phrases" else race(task, path, sweeps)
    )
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.write_text(json.dumps(results | {task: result}, indent=1) + "\n")
    print(json.dumps(result))


if __name__ == "__main__":
    main()
