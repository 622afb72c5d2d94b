import jaxtopics as jt
from tests.contract.case import QUICK, THEMES, Case

CASES = [Case(jt.LabeledLDA(1, eta=0.05), side_info={"labels": THEMES}, options=QUICK)]
