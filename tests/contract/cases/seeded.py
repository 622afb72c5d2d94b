import jaxtopics as jt
from tests.contract.case import QUICK, Case

CASES = [Case(jt.SeededLDA(3, alpha=0.2, eta=0.05, seeds={"First": ["worda", "wordb"]}), options=QUICK)]
