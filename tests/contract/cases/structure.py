import jaxtopics as jt
from tests.contract.case import NUM_DOCUMENTS, Case

# Documents 6i + j and 6i + 3 + j have the same theme.
TRANSLATED = {
    "languages": [("en", "de")[row // 3 % 2] for row in range(NUM_DOCUMENTS)],
    "links": [(row // 6, row % 3) for row in range(NUM_DOCUMENTS)],
}
QUICK = {"inner_steps": 1}

CASES = [
    Case(jt.HDP(12, eta=0.05), options=QUICK | {"explore_steps": 8}, steps=16),
    Case(jt.PolylingualLDA(3, alpha=0.1, eta=0.05), known=TRANSLATED, options=QUICK),
    Case(jt.TopicalNGrams(3, alpha=0.1, eta=0.05), options=QUICK),
    Case(jt.TopicTree((1, 2, 3), eta=0.05), options=QUICK, steps=16),
]
