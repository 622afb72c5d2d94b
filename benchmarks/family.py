"""pLSA, the HMM and coherence, side by side with scikit-learn, hmmlearn and gensim.

    python benchmarks family plsa NAME/counts.npz [--topics 50]
    python benchmarks family hmm TEXTS.csv
    python benchmarks family coherence TEXTS.csv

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
from jaxtopics.io.as_corpus import as_corpus

RESULTS = Path(__file__).parent / "results" / "family.json"


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def likelihood(counts: sparse.csr_array, left: np.ndarray, right: np.ndarray) -> float:
    """The mean log p(w | d) of the tokens under a factorisation."""
    entries, left, right = counts.tocoo(), np.asarray(left, float), np.asarray(right, float)
    products = (left[entries.row] * right.T[entries.col]).sum(1) / (left @ right.sum(1))[entries.row]
    return float(entries.data @ np.log(products) / entries.data.sum())


def plsa(path: str, size: int) -> dict[str, Any]:
    """scikit-learn's default start and stopping rule; ours stops once it is as likely."""
    counts = sparse.csr_array(sparse.load_npz(path))
    peer = NMF(size, beta_loss="kullback-leibler", solver="mu", random_state=0)
    left, peer_seconds = timed(peer.fit_transform, counts.astype(np.float32))
    target = likelihood(counts, left, peer.components_)
    run = partial(jt.fit, jt.PLSA(size), counts, callback=lambda progress: progress.objective >= target)
    fitted, seconds = timed(run)
    return {
        "seconds": seconds, "compiled_seconds": timed(run)[1], "peer_seconds": peer_seconds,
        "likelihood": likelihood(counts, fitted.proportions, fitted.topics), "peer_likelihood": target,
    }  # fmt: skip


def hmm(corpus: jt.Corpus) -> Iterator[dict[str, Any]]:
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


def coherence(corpus: jt.Corpus) -> Iterator[dict[str, Any]]:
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
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("comparison", choices=["plsa", "hmm", "coherence"])
    parser.add_argument("corpus", help="for plsa, NAME/counts.npz, a SciPy matrix; otherwise a file of texts")
    parser.add_argument("--topics", type=int, default=50, help="for plsa")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.comparison == "plsa":
        case = f"{Path(arguments.corpus).parent.name}, K = {arguments.topics}"
        rows = [{"case": case, **plsa(arguments.corpus, arguments.topics)}]
    else:
        compare = hmm if arguments.comparison == "hmm" else coherence
        rows = list(compare(as_corpus(arguments.corpus, keep_order=True)))
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for row in rows:
        case, row["ratio"] = row.pop("case"), row["peer_seconds"] / row["seconds"]
        figures = {name: round(float(value), 4) for name, value in row.items()}
        results.setdefault(arguments.comparison, {})[case] = figures
        print(case, figures)
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
