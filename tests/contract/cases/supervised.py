import jaxtopics as jt
from tests.contract.case import QUICK, THEMES, Case

CASES = [Case(jt.SupervisedLDA(3, alpha=0.2, eta=0.05), side_info={"labels": THEMES}, options=QUICK)]
