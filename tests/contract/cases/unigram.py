import jaxtopics as jt
from tests.contract.case import Case

CASES = [Case(jt.Unigram(0.5))]
