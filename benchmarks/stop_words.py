"""Where stop words go under a learned asymmetric α and under a learned symmetric one.

python benchmarks stop-words TEXTS.csv [--topics 50] [--seeds 3] [--method NAME] [--max-steps N]
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np

import jaxtopics as jt
from jaxtopics.io.documents import read_documents

RESULTS = Path(__file__).parent / "results" / "stop_words.json"
FEW = 3


def describe(fitted: jt.Fitted, is_stop: np.ndarray) -> dict[str, float]:
    stop_tokens = np.asarray(fitted.topics) @ is_stop * np.asarray(fitted.sizes)
    top, alpha = np.argsort(-stop_tokens)[:FEW], np.asarray(fitted.alpha)
    in_top_ten = is_stop[jt.evaluation.top_word_ids(fitted.topics)].sum(1)
    return {
        "stop_tokens_in_three_topics": round(float(stop_tokens[top].sum() / stop_tokens.sum()), 3),
        "their_share_of_alpha": round(float(alpha[top].sum() / alpha.sum()), 3),
        "topics_with_five_stop_words_in_top_ten": int((in_top_ten >= 5).sum()),
        "topics_with_none": int((in_top_ten == 0).sum()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("texts", help="a file of English texts")
    parser.add_argument("--topics", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", default="crossfit")
    parser.add_argument("--max-steps", type=int)
    arguments = parser.parse_args()
    tokenizer = jt.Tokenizer("en", stop_words=None)
    corpus = jt.Corpus.from_texts(read_documents(arguments.texts).texts, tokenizer=tokenizer)
    usual = jt.Tokenizer("en")
    is_stop = np.array([not usual(word) for word in corpus.vocabulary])
    print(corpus, f"{(corpus.counts @ is_stop.astype(int)).sum() / corpus.num_tokens:.0%} stop words")
    results = {}
    for name in ("asymmetric", "symmetric"):
        model = jt.LDA(arguments.topics, symmetric_alpha=name == "symmetric")
        options = {"method": arguments.method, "max_steps": arguments.max_steps}
        fits = (jt.fit(model, corpus, seed=seed, **options) for seed in range(arguments.seeds))
        results[name] = [describe(fitted, is_stop) for fitted in fits]
        print(name, *results[name], sep="\n  ", flush=True)
    earlier = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.write_text(json.dumps({**earlier, arguments.method: results}, indent=1) + "\n")


if __name__ == "__main__":
    main()
