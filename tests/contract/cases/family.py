import jaxtopics as jt
from tests.contract.case import NUM_DOCUMENTS, Case

SOME_LABELS = ["first", "second", "third"] + [None] * (NUM_DOCUMENTS - 3)

CASES = [
    Case(jt.Unigram(0.5)),
    Case(jt.MixtureOfUnigrams(3), options={"warm_up_steps": 2}),
    Case(jt.MixtureOfUnigrams(3), known={"labels": SOME_LABELS}, label="labels"),
    Case(jt.PLSA(3, alpha=0.9, eta=1.5), options={"explore_steps": 2}),
    Case(jt.HMM(3)),
]
