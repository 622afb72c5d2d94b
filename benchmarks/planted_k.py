"""What the default search of `select` recommends on corpora sampled from LDA.

python benchmarks planted-k [--seeds 3]
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import jax

import jaxtopics as jt

RESULTS = Path(__file__).parent / "results" / "planted_k.json"
CORPORA = (  # planted K, documents, tokens in each, α
    (7, 1000, 80, 0.3),
    (16, 6000, 12, 0.1),
    (33, 2000, 100, 0.1),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    seeds, results = parser.parse_args().seeds, []
    for planted, documents, length, alpha in CORPORA:
        sample = jt.random.sample_lda(
            jax.random.key(planted), num_documents=documents, num_words=2000, num_topics=planted,
            length=length, alpha=alpha, eta=0.03,
        )  # fmt: skip
        found = jt.select(jt.LDA, sample.counts, seeds=seeds)
        print(f"Planted K = {planted}", found, sep="\n", flush=True)
        results.append(
            {"planted": planted, "documents": documents, "length": length, "seeds": seeds, "best": found.best}
        )
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
