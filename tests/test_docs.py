import re
from pathlib import Path

import numpy as np
import pytest

import jaxtopics as jt

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "benchmarks/README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


def test_the_example_of_a_new_model_fits_saves_and_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(jt.Fitted, "kinds", dict(jt.Fitted.kinds))
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text("utf-8"), re.S)
    names = {"__name__": "__main__"}
    exec(code, names)
    names["fitted"].save(tmp_path / "model")
    loaded = jt.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.transform(["apples"]), [[0.5, 0.5]])
    assert loaded.perplexity(["apples pears cars trains " * 5]) == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(
        r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []
