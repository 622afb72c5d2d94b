"""A file with three planted themes, fitted once, and a way to run commands in this process."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from jaxtopics.cli import main

THEMES = {
    "virus": "virus fever cough outbreak vaccine clinic nurse rash aspirin quarantine",
    "market": "market shares bank profit trade dollar price tariff budget export",
    "football": "football goal coach league match striker stadium referee season trophy",
}


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def write_news(path):
    """600 texts. The virus takes over in October, and the desk "sport" writes on football."""
    rng = np.random.default_rng(0)
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["ID", "date", "desk", "note", "text"])
        for row in range(600):
            month = row % 12 + 1
            theme = "virus" if month == 10 and row % 5 else list(THEMES)[rng.integers(3)]
            text = "" if row == 3 else "The " + " ".join(rng.choice(THEMES[theme].split(), 14)) + "."
            name = ["007", "=1+1"][row] if row < 2 else str(10**18 + row)
            desk = "sport" if theme == "football" else "news"
            writer.writerow(
                [name, f"2014-{month:02d}-{row % 28 + 1:02d}", desk, "@x" if row else "-1.5", text]
            )
    return path


@pytest.fixture(scope="session")
def news(tmp_path_factory) -> Path:
    return write_news(tmp_path_factory.mktemp("input") / "news.csv")


@pytest.fixture(scope="session")
def results(news, tmp_path_factory) -> Path:
    out = tmp_path_factory.mktemp("fit") / "results"
    options = "--topics 3 --time date --group desk --seeds 2 --format xlsx --format parquet"
    assert main(["fit", str(news), *options.split(), "--out", str(out)]) == 0
    return out


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments) -> Outcome:
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def rows():
    def rows(path) -> list[dict[str, str]]:
        with open(path, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return rows
