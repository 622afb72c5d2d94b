import jaxtopics as jt
from tests.contract.case import Case

CASES = [Case(jt.HMM(3))]
