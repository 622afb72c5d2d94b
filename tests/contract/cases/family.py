from jaxtopics.api.hmm import HMM
from jaxtopics.api.mixture import MixtureOfUnigrams
from jaxtopics.api.plsa import PLSA
from jaxtopics.api.unigram import Unigram
from tests.contract.case import NUM_DOCUMENTS, Case

SOME_LABELS = ["first", "second", "third"] + [None] * (NUM_DOCUMENTS - 3)

CASES = [
    Case(Unigram(0.5)),
    Case(MixtureOfUnigrams(3), options={"warm_up_steps": 2}),
    Case(MixtureOfUnigrams(3), known={"labels": SOME_LABELS}, label="labels"),
    Case(PLSA(3, alpha=0.9, eta=1.5)),
    Case(HMM(3)),
]
