import jaxtopics as jt
from tests.contract.case import Case

CASES = [Case(jt.PLSA(3, alpha=0.9, eta=1.5), options={"explore_steps": 2})]
