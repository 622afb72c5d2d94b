"""LDA and the models taught before it."""

from __future__ import annotations

from jaxtopics.api import hmm, lda, mixture, plsa, unigram
from jaxtopics.cli.models.rows import Kind, Option
from jaxtopics.data.documents import Documents

OPTIONS = {
    "alpha": Option("the prior on a document's topics (for lda, learned by default)", "X", float),
    "eta": Option("the prior on a topic's words (for lda, learned by default)", "X", float),
    "symmetric_alpha": Option("learn one alpha for all topics"),
    "smoothing": Option("added to each word's count", "X", float),
    "labels": Option("documents' classes; an empty cell is unlabelled", "COLUMN", column=Documents.column),
}

MODELS = {
    "lda": Kind(lda.LDA, ("alpha", "eta", "symmetric_alpha")),
    "unigram": Kind(unigram.Unigram, ("smoothing",), sized=False),
    "mixture": Kind(mixture.MixtureOfUnigrams, ("smoothing", "labels")),
    "plsa": Kind(plsa.PLSA, ("alpha", "eta")),
    "hmm": Kind(hmm.HMM, ("smoothing",)),
}
