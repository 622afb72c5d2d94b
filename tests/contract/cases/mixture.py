import jaxtopics as jt
from tests.contract.case import NUM_DOCUMENTS, Case

SOME_LABELS = ["first", "second", "third"] + [None] * (NUM_DOCUMENTS - 3)

CASES = [
    Case(jt.MixtureOfUnigrams(3), options={"warm_up_steps": 2}),
    Case(jt.MixtureOfUnigrams(3), side_info={"labels": SOME_LABELS}, label="labels"),
]
