"""pLSA, the HMM and coherence, side by side with scikit-learn, hmmlearn and gensim.

    python benchmarks/family.py COUNTS.npz TEXTS.csv [--only plsa hmm coherence]

Our times include packing and compilation. No time includes imports or reading the files.
"""

from __future__ import annotations

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel
from hmmlearn.hmm import CategoricalHMM
from scipy import sparse
from sklearn.decomposition import NMF

import jaxtopics as jt
from jaxtopics.data.corpus import as_corpus

RESULTS = Path(__file__).parent / "results" / "family.json"


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def likelihood(counts: sparse.csr_array, left: np.ndarray, right: np.ndarray) -> float:
    """The mean log p(w | d) of the tokens under a factorisation."""
    entries, left, right = counts.tocoo(), np.asarray(left, float), np.asarray(right, float)
    products = (left[entries.row] * right.T[entries.col]).sum(1) / (left @ right.sum(1))[entries.row]
    return float(entries.data @ np.log(products) / entries.data.sum())


def plsa(counts: sparse.csr_array, _: jt.Corpus) -> Iterator[dict[str, Any]]:
    """scikit-learn's default start and stopping rule; ours stops once it is as likely."""
    for size in (20, 50):
        peer = NMF(size, beta_loss="kullback-leibler", solver="mu", random_state=0)
        left, peer_seconds = timed(peer.fit_transform, counts.astype(np.float32))
        target = likelihood(counts, left, peer.components_)
        fitted, seconds = timed(
            jt.fit,
            jt.PLSA(size),
            counts,
            callback=lambda progress, target=target: progress.objective >= target,
        )
        yield {
            "case": f"K = {size}", "seconds": seconds, "peer_seconds": peer_seconds,
            "likelihood": likelihood(counts, fitted.proportions, fitted.topics), "peer_likelihood": target,
        }  # fmt: skip


def hmm(_: sparse.csr_array, corpus: jt.Corpus) -> Iterator[dict[str, Any]]:
    """The same steps from the same start, against the quicker of hmmlearn's two implementations."""
    words = corpus.sequences.words
    joined = jt.Corpus.from_tokens([words], num_words=corpus.num_words, keep_order=True)
    for name, data, size, steps in (
        ("documents", corpus, 10, 50),
        ("documents", corpus, 40, 10),
        ("one sequence", joined, 10, 50),
    ):
        start = np.random.default_rng(0).dirichlet(np.ones(data.num_words), size)
        fitted, seconds = timed(jt.fit, jt.HMM(size, 0, 0), data, topics=start, max_steps=steps, tolerance=0)
        peer = CategoricalHMM(size, n_iter=steps, tol=-np.inf, init_params="", implementation="scaling")
        peer.startprob_, peer.transmat_ = np.full(size, 1 / size), np.full((size, size), 1 / size)
        peer.emissionprob_ = start
        _, peer_seconds = timed(peer.fit, words[:, None], data.lengths[data.lengths > 0])
        yield {
            "case": f"{name}, K = {size}, {steps} steps", "seconds": seconds, "peer_seconds": peer_seconds,
            "step_seconds": float(np.median(np.diff(fitted.history.seconds))),
            "likelihood": fitted.history.objective[-1], "peer_likelihood": peer.monitor_.history[-1] / len(words),
        }  # fmt: skip


def coherence(_: sparse.csr_array, corpus: jt.Corpus) -> Iterator[dict[str, Any]]:
    """Each tool gets its own corpus ready made, and gensim the better of one and two processes."""
    fitted = jt.fit(jt.PLSA(50), corpus, max_steps=20)
    texts, topics = fitted.tokens(corpus), np.asarray(fitted.topics)
    dictionary = Dictionary(texts)
    bags = [dictionary.doc2bow(text) for text in texts]
    for measure, window, peer_measure in (
        ("umass", None, "u_mass"),
        ("npmi", 10, "c_npmi"),
        ("c_v", 110, "c_v"),
    ):
        ours = partial(jt.evaluation.coherence, topics, measure=measure, window=window)
        peer = partial(
            CoherenceModel, topics=fitted.top_words(10), texts=texts, corpus=bags, dictionary=dictionary,
            coherence=peer_measure, topn=10,
        )  # fmt: skip
        yield {
            "case": measure,
            "seconds": min(timed(ours, corpus)[1] for _ in range(2)),
            "from_strings_seconds": min(
                timed(ours, texts, vocabulary=corpus.vocabulary)[1] for _ in range(2)
            ),
            "peer_seconds": min(timed(peer(processes=count).get_coherence)[1] for count in (1, 2)),
        }


def main() -> None:
    comparisons = {function.__name__: function for function in (plsa, hmm, coherence)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("counts", help="a SciPy .npz matrix of documents by words")
    parser.add_argument("texts", help="a file of texts")
    parser.add_argument("--only", nargs="+", choices=comparisons, default=list(comparisons))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    counts, corpus = (
        sparse.csr_array(sparse.load_npz(arguments.counts)),
        as_corpus(arguments.texts, keep_order=True),
    )
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in arguments.only:
        results[name] = []
        for row in comparisons[name](counts, corpus):
            row["ratio"] = row["peer_seconds"] / row["seconds"]
            results[name].append({k: v if isinstance(v, str) else round(float(v), 4) for k, v in row.items()})
            print(name, results[name][-1], flush=True)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
