import jaxtopics as jt
from tests.contract.case import QUICK, Case

CASES = [Case(jt.TopicTree((1, 2, 3), eta=0.05), options=QUICK, steps=16)]
