import jaxtopics as jt
from tests.contract.case import NUM_DOCUMENTS, QUICK, Case

# Documents 6i + j and 6i + 3 + j have the same theme.
TRANSLATED = {
    "languages": [("en", "de")[row // 3 % 2] for row in range(NUM_DOCUMENTS)],
    "links": [(row // 6, row % 3) for row in range(NUM_DOCUMENTS)],
}

CASES = [Case(jt.PolylingualLDA(3, alpha=0.1, eta=0.05), side_info=TRANSLATED, options=QUICK)]
