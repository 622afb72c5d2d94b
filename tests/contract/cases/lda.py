import jaxtopics as jt
from tests.contract.case import Case

CASES = [
    Case(jt.LDA(3, eta=0.05), "crossfit"),
    Case(jt.LDA(3, eta=0.05), "variational"),
    Case(jt.LDA(3, alpha=0.2), "gibbs"),
    Case(jt.LDA(3, alpha=0.2), "online", options={"batch_size": 12}),
]
