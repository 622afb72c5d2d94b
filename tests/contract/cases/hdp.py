import jaxtopics as jt
from tests.contract.case import QUICK, Case

CASES = [Case(jt.HDP(12, eta=0.05), options=QUICK | {"explore_steps": 8}, steps=16)]
