"""Each notebook's cells, run in order at a small size, and the claim that it makes."""

import json
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

pytestmark = pytest.mark.usefixtures("quick_compilation")

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
CLAIMS = {
    "1": lambda words, topics, **_: len(words) > 40 and len(set(topics)) > 1,
    "2": lambda found, topics, **_: np.abs(found - topics).max() < 0.03,
    "3": lambda curves, scores, **_: curves["LDA"][0] < curves["MixtureOfUnigrams"][0] < min(scores),
    "4": lambda scores, **_: (
        max(scores["With metadata"]) < scores["LDA"][0] < min(scores["With shuffled metadata"])
    ),
    "5": lambda table, **_: table.max(0).sum() > 0.85 * table.sum(),
    "6": lambda rates, **_: rates["cpu, second fit"][0] > 0,
    "7": lambda perplexities, **_: perplexities.pop("Unigram") > 1.02 * max(perplexities.values()),
}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
@pytest.mark.slow
def test_it_runs_draws_and_shows_what_it_says(path, monkeypatch):
    monkeypatch.setenv("JAXTOPICS_SMALL", "1")
    matplotlib.use("agg")
    pyplot.close("all")
    names = {}
    for number, cell in enumerate(json.loads(path.read_text("utf-8"))["cells"]):
        assert not cell.get("outputs")
        if cell["cell_type"] == "code":
            exec(compile("".join(cell["source"]), f"{path.name}, cell {number}", "exec"), names)
    assert pyplot.get_fignums()
    pyplot.gcf().canvas.draw()
    pyplot.close("all")
    assert CLAIMS[path.name[0]](**names)


def test_every_claim_has_its_notebook():
    assert [path.name[0] for path in NOTEBOOKS] == list(CLAIMS)
