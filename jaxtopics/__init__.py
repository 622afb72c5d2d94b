"""Fast topic models on JAX."""

from jaxtopics import convert, evaluation, functional, kernels, random
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.duplicates import find_duplicates
from jaxtopics.fitting.fit import Interrupted, fit
from jaxtopics.fitting.fitted import Fitted, load
from jaxtopics.fitting.select import Selection, select
from jaxtopics.io.documents import Documents, read_documents
from jaxtopics.io.prepare import prepare
from jaxtopics.io.prepared import PreparedCorpus
from jaxtopics.io.readers.count_formats import write_counts
from jaxtopics.models.atam.fitted import FittedATAM
from jaxtopics.models.atam.model import ATAM
from jaxtopics.models.dmr import DMR, FittedDMR
from jaxtopics.models.hdp.em import TruncationWarning
from jaxtopics.models.hdp.model import HDP, FittedHDP
from jaxtopics.models.hmm.fitted import FittedHMM
from jaxtopics.models.hmm.model import HMM
from jaxtopics.models.labeled import FittedLabeledLDA, LabeledLDA
from jaxtopics.models.lda.fitted import FittedLDA
from jaxtopics.models.lda.model import LDA
from jaxtopics.models.mixture import FittedMixture, MixtureOfUnigrams
from jaxtopics.models.ngrams.model import FittedTopicalNGrams, TopicalNGrams
from jaxtopics.models.plsa import PLSA, FittedPLSA
from jaxtopics.models.polylingual.model import FittedPolylingualLDA, PolylingualLDA
from jaxtopics.models.seeded.model import FittedSeededLDA, SeededLDA
from jaxtopics.models.supervised.model import FittedSupervisedLDA, SupervisedLDA
from jaxtopics.models.tree.model import FittedTopicTree, TopicTree
from jaxtopics.models.unigram import FittedUnigram, Unigram
from jaxtopics.program_cache import cache_programs
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.text.version_1 import Version1Tokenizer
from jaxtopics.types import InputError, TopicWarning

__version__ = "0.1.0"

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
    "cache_programs",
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
