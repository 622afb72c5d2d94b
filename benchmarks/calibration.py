"""How often the report's intervals and trends are wrong, when the demo's dates and groups are dealt at random.

python benchmarks calibration [--topics 50]
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import numpy as np
from harness.records import Results, Row, command_line

import jaxtopics as jt
from jaxtopics.cli.demo import read_addresses
from jaxtopics.report import Prevalence, by_group, over_time

SHUFFLES, GROUPS = 200, 200


def rows(proportions: np.ndarray, dates: np.ndarray, speech: np.ndarray) -> Iterator[Row]:
    rng, truth = np.random.default_rng(0), proportions.mean(0, dtype=float)
    members = [np.flatnonzero(speech == each) for each in range(speech.max() + 1)]
    speech_dates = dates[[own[0] for own in members]]

    def trends(dates: np.ndarray) -> int:
        return sum(each != "no clear trend" for each in over_time(proportions, dates).trend.directions)

    def coverage(found: Prevalence) -> float:
        low, high = found.interval
        return float(((low <= truth) & (truth <= high)).mean())

    yield {"check": "topics with a trend, with the true dates", "value": trends(dates)}
    shuffles = {
        "speeches": lambda: rng.permutation(speech_dates)[speech],
        "paragraphs": lambda: rng.permutation(dates),
    }
    for name, shuffled in shuffles.items():
        share = np.mean([trends(shuffled()) > 0 for _ in range(SHUFFLES)])
        yield {"check": f"share of shuffles among {name} with any trend", "value": float(share)}
    for size in 10, 30, 300:
        drawn = rng.integers(len(proportions), size=GROUPS * size)
        found = by_group(proportions[drawn], np.arange(len(drawn)) % GROUPS)
        yield {"check": f"coverage, groups of {size} independent paragraphs", "value": coverage(found)}
    for size in 2, 10, 50:
        drawn = [members[each] for each in rng.integers(len(members), size=GROUPS * size)]
        cluster = np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
        found = by_group(proportions[np.concatenate(drawn)], cluster % GROUPS, cluster=cluster)
        yield {"check": f"coverage, groups of {size} whole speeches", "value": coverage(found)}


def main() -> None:
    parser = command_line(__doc__, "calibration")
    parser.add_argument("--topics", type=int, default=50)
    arguments = parser.parse_args()
    documents = read_addresses(argparse.Namespace(since=0))
    proportions = jt.fit(jt.LDA(arguments.topics), documents).transform(documents)
    speech = np.unique([name.partition("/")[0] for name in documents.ids], return_inverse=True)[1]
    results = Results(arguments.results, ["topics", "check"])
    results.add(
        {"topics": arguments.topics} | row for row in rows(proportions, documents.dates("date"), speech)
    )
    results.publish_by()


if __name__ == "__main__":
    main()
