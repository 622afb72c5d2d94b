from jaxtopics import DMR, LabeledLDA, SeededLDA, SupervisedLDA
from tests.contract.case import NUM_DOCUMENTS, Case

THEMES = [None, *("abc"[row % 3] for row in range(1, NUM_DOCUMENTS))]
SHORT = {"inner_steps": 1}

CASES = [
    Case(SupervisedLDA(3, alpha=0.2, eta=0.05), known={"labels": THEMES}, options=SHORT),
    Case(LabeledLDA(1, eta=0.05), known={"labels": THEMES}, options=SHORT),
    Case(SeededLDA(3, alpha=0.2, eta=0.05, seeds={"First": ["worda", "wordb"]}), options=SHORT),
    Case(
        DMR(3, alpha=0.2, eta=0.05),
        known={"covariates": {"theme": THEMES, "place": range(NUM_DOCUMENTS)}},
        options=SHORT,
    ),
]
