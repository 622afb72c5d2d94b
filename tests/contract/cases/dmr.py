import jaxtopics as jt
from tests.contract.case import NUM_DOCUMENTS, QUICK, THEMES, Case

COVARIATES = {"theme": THEMES, "place": range(NUM_DOCUMENTS)}

CASES = [Case(jt.DMR(3, alpha=0.2, eta=0.05), side_info={"covariates": COVARIATES}, options=QUICK)]
