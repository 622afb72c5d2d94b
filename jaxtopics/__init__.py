"""Fast topic models on JAX."""

from jaxtopics import convert, evaluation, functional, kernels, random
from jaxtopics.algorithms.hdp import TruncationWarning
from jaxtopics.api.atam import FittedATAM
from jaxtopics.api.dmr import FittedDMR
from jaxtopics.api.fit import Interrupted, fit
from jaxtopics.api.fitted import Fitted, load
from jaxtopics.api.hdp import FittedHDP
from jaxtopics.api.hmm import FittedHMM
from jaxtopics.api.labeled import FittedLabeledLDA
from jaxtopics.api.lda import FittedLDA
from jaxtopics.api.mixture import FittedMixture
from jaxtopics.api.ngrams import FittedTopicalNGrams
from jaxtopics.api.plsa import FittedPLSA
from jaxtopics.api.polylingual import FittedPolylingualLDA
from jaxtopics.api.seeded import FittedSeededLDA
from jaxtopics.api.select import select
from jaxtopics.api.selection import Selection
from jaxtopics.api.supervised import FittedSupervisedLDA
from jaxtopics.api.tree import FittedTopicTree
from jaxtopics.api.unigram import FittedUnigram
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.count_formats import write_counts
from jaxtopics.data.documents import Documents, read_documents
from jaxtopics.data.duplicates import find_duplicates
from jaxtopics.data.prepare import prepare
from jaxtopics.data.shards import PreparedCorpus
from jaxtopics.data.tokenizer import Tokenizer
from jaxtopics.data.version_1 import Version1Tokenizer
from jaxtopics.models.atam import ATAM
from jaxtopics.models.dmr import DMR
from jaxtopics.models.hdp import HDP
from jaxtopics.models.hmm import HMM
from jaxtopics.models.labeled import LabeledLDA
from jaxtopics.models.lda import LDA
from jaxtopics.models.mixture import MixtureOfUnigrams
from jaxtopics.models.ngrams import TopicalNGrams
from jaxtopics.models.plsa import PLSA
from jaxtopics.models.polylingual import PolylingualLDA
from jaxtopics.models.seeded import SeededLDA
from jaxtopics.models.supervised import SupervisedLDA
from jaxtopics.models.tree import TopicTree
from jaxtopics.models.unigram import Unigram
from jaxtopics.types import InputError, TopicWarning

__all__ = [
    "ATAM",
    "DMR",
    "HDP",
    "HMM",
    "LDA",
    "PLSA",
    "Corpus",
    "Documents",
    "Fitted",
    "FittedATAM",
    "FittedDMR",
    "FittedHDP",
    "FittedHMM",
    "FittedLDA",
    "FittedLabeledLDA",
    "FittedMixture",
    "FittedPLSA",
    "FittedPolylingualLDA",
    "FittedSeededLDA",
    "FittedSupervisedLDA",
    "FittedTopicTree",
    "FittedTopicalNGrams",
    "FittedUnigram",
    "InputError",
    "Interrupted",
    "LabeledLDA",
    "MixtureOfUnigrams",
    "PolylingualLDA",
    "PreparedCorpus",
    "SeededLDA",
    "Selection",
    "SupervisedLDA",
    "Tokenizer",
    "TopicTree",
    "TopicWarning",
    "TopicalNGrams",
    "TruncationWarning",
    "Unigram",
    "Version1Tokenizer",
    "convert",
    "evaluation",
    "find_duplicates",
    "fit",
    "functional",
    "kernels",
    "load",
    "prepare",
    "random",
    "read_documents",
    "select",
    "write_counts",
]
