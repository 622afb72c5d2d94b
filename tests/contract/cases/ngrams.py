import jaxtopics as jt
from tests.contract.case import QUICK, Case

CASES = [Case(jt.TopicalNGrams(3, alpha=0.1, eta=0.05), options=QUICK)]
