import jaxtopics as jt
from tests.contract.case import Case

MODEL = jt.ATAM(
    2, 2, symptoms=["worda", "worde wordf"], treatments=["wordi"], references=["worda wordb"], eta=0.05
)

# The sampler runs all the phases of the default method first, so its row covers both.
CASES = [Case(MODEL, "gibbs", options={"inner_steps": 1}, steps=10)]
