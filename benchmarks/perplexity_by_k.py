"""Held-out perplexity against K for the unigram, the mixture of unigrams, pLSA and LDA.

    python benchmarks perplexity-by-k COUNTS.npz

Every tenth document is held out, without the words that no other document has.
"""

from __future__ import annotations

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse

import jaxtopics as jt

HERE = Path(__file__).parent
SIZES = (2, 5, 10, 20, 50, 100)
MODELS = {
    "Mixture of unigrams": jt.MixtureOfUnigrams,
    "pLSA, maximum likelihood": jt.PLSA,
    "pLSA, MAP (α = 1.5, η = 1.1)": partial(jt.PLSA, alpha=1.5, eta=1.1),
    "LDA": jt.LDA,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("counts", help="a SciPy .npz matrix of documents by words")
    counts = sparse.csr_array(sparse.load_npz(parser.parse_args().counts))
    held = np.arange(counts.shape[0]) % 10 == 9
    train = counts[~held]
    test = sparse.csr_array(counts[held].multiply(train.sum(0) > 0))

    unigram = round(jt.fit(jt.Unigram(), train).perplexity(test))
    results = {"num_topics": SIZES, "Unigram": unigram}
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(unigram, color="grey", linestyle="--", label="Unigram")
    for name, model in MODELS.items():
        results[name] = [round(jt.fit(model(size), train).perplexity(test)) for size in SIZES]
        print(name, results[name], flush=True)
        axes.plot(SIZES, results[name], "o-", label=name)
    axes.set(xscale="log", xlabel="Topics", ylabel="Held-out perplexity")
    axes.set_xticks(SIZES, map(str, SIZES))
    axes.legend(fontsize="small")
    figure.savefig(HERE.parent / "docs" / "figures" / "perplexity_by_k.png", dpi=100)
    (HERE / "results" / "perplexity_by_k.json").write_text(
        json.dumps(results, ensure_ascii=False) + "\n", "utf-8"
    )


if __name__ == "__main__":
    main()
