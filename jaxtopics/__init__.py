"""Fast topic models on JAX."""

from jaxtopics import evaluation, functional, kernels, random
from jaxtopics.api.atam import FittedATAM
from jaxtopics.api.fit import Interrupted, fit
from jaxtopics.api.fitted import Fitted, load
from jaxtopics.api.hmm import FittedHMM
from jaxtopics.api.lda import FittedLDA
from jaxtopics.api.mixture import FittedMixture
from jaxtopics.api.plsa import FittedPLSA
from jaxtopics.api.select import select
from jaxtopics.api.selection import Selection
from jaxtopics.api.unigram import FittedUnigram
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.count_formats import write_counts
from jaxtopics.data.documents import Documents, read_documents
from jaxtopics.data.duplicates import find_duplicates
from jaxtopics.data.tokenizer import Tokenizer
from jaxtopics.models.atam import ATAM
from jaxtopics.models.hmm import HMM
from jaxtopics.models.lda import LDA
from jaxtopics.models.mixture import MixtureOfUnigrams
from jaxtopics.models.plsa import PLSA
from jaxtopics.models.unigram import Unigram
from jaxtopics.types import InputError

__all__ = [
    "ATAM",
    "HMM",
    "LDA",
    "PLSA",
    "Corpus",
    "Documents",
    "Fitted",
    "FittedATAM",
    "FittedHMM",
    "FittedLDA",
    "FittedMixture",
    "FittedPLSA",
    "FittedUnigram",
    "InputError",
    "Interrupted",
    "MixtureOfUnigrams",
    "Selection",
    "Tokenizer",
    "Unigram",
    "evaluation",
    "find_duplicates",
    "fit",
    "functional",
    "kernels",
    "load",
    "random",
    "read_documents",
    "select",
    "write_counts",
]
