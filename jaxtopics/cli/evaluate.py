"""Score a saved model on documents: perplexity, coherence, diversity and exclusivity.

The perplexity is by document completion, and is honest only on documents that the model did not train on.

example:
  jaxtopics evaluate results test.csv --json
"""

from __future__ import annotations

import argparse

import numpy as np

from jaxtopics import evaluation
from jaxtopics.cli import folder, models, reading, terminal
from jaxtopics.cli.options import add_json, add_model_file, add_seed
from jaxtopics.corpus.corpus import Corpus


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_file(parser)
    reading.add_reading(parser)
    add_seed(parser)
    add_json(parser, "print JSON for a script, with each topic's scores")


def run(arguments: argparse.Namespace) -> None:
    fitted = folder.load_model(arguments.saved)
    (documents,) = reading.read_for(fitted, arguments)
    corpus = fitted.encode(documents)
    terminal.tell(f"Scoring {terminal.counted(len(corpus), 'document')}.")
    held_out = fitted.held_out(corpus, seed=arguments.seed, **models.side_info_for(fitted, documents))
    topics = np.asarray(fitted.topics)
    by_topic = {
        "npmi": evaluation.coherence(topics, Corpus(corpus.counts), "npmi"),
        "umass": evaluation.coherence(topics, Corpus(corpus.counts), "umass"),
        "exclusivity": evaluation.exclusivity(topics),
    }
    scores = {
        "documents": len(corpus),
        "predicted_tokens": float(held_out.num_tokens),
        "perplexity": held_out.perplexity,
        "unseen_share": held_out.unseen_share,
        **{name: float(values.mean()) for name, values in by_topic.items()},
        "diversity": evaluation.diversity(topics),
    }
    if arguments.json:
        terminal.show_json(scores | {"topics": {name: values.tolist() for name, values in by_topic.items()}})
    else:
        for name, value in scores.items():
            terminal.show(f"{name.replace('_', ' '):17}{round(value, 3):,.12g}")
