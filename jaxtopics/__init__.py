"""Fast topic models on JAX."""

from jaxtopics import evaluation, kernels, random
from jaxtopics.api.fit import Interrupted, fit
from jaxtopics.api.fitted import Fitted, load
from jaxtopics.api.lda import FittedLDA
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.tokenizer import Tokenizer
from jaxtopics.models.lda import LDA
from jaxtopics.types import InputError

__all__ = [
    "LDA",
    "Corpus",
    "Fitted",
    "FittedLDA",
    "InputError",
    "Interrupted",
    "Tokenizer",
    "evaluation",
    "fit",
    "kernels",
    "load",
    "random",
]
