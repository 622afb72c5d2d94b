"""Time to quality: each tool fits in a fresh process on all cores, and one evaluator scores its topics.

    python benchmarks time-to-quality CORPUS 50 jaxtopics topica topica:300 --seeds 0 1 2
    python benchmarks time-to-quality synthetic:5000,5000,50,100 50 all
    python benchmarks time-to-quality                     # only the tables and plots of the stored rows

CORPUS is a SciPy .npz, a folder with counts.npz, anything that `read_documents` reads, or
synthetic:DOCUMENTS,WORDS,TOPICS,LENGTH. A tool is NAME or NAME:PASSES. "all" is every installed
tool at several run lengths. The clock includes compilation, but not imports.
"""

from __future__ import annotations

import re
import subprocess
from pathlib import Path
from statistics import fmean, geometric_mean

from harness import corpora, plots
from harness.measuring import in_fresh_process
from harness.records import Results, Row, command_line, grouped, line, table
from harness.tools import OURS, TOOLS, is_installed, timed_fit

KEYS = ("corpus", "topics", "tool", "seed")
CASE = ("machine", "corpus", "topics")
MEASURES = ("seconds", "perplexity", "npmi", "peak_mb", "smallest_topic", "small_topics")
MANY_TOPICS = 500  # from here on, a case is left out of the geometric mean
ALL = [
    *TOOLS,
    *(f"{name}:{passes}" for name in ("topica", "tomotopy", "pyrmallet", "mallet") for passes in (100, 300)),
    *("sklearn:50", "sklearn-online:3", "gensim:5", "gensim:20"),
]


def means(rows: list[Row]) -> list[Row]:
    """A row for each tool in each case, averaged over the seeds."""
    averaged = []
    for key, runs in sorted(grouped(rows, *CASE, "tool").items()):
        row = dict(zip((*CASE, "tool"), key, strict=True)) | {"seeds": len(runs)}
        for measure in (*MEASURES, "note"):
            if values := [run[measure] for run in runs if measure in run]:
                row[measure] = values[0] if measure == "note" else fmean(values)
        averaged.append(row)
    return averaged


def against(averaged: list[Row], tool: str, peer: str) -> list[Row]:
    """How one tool compares with another, in each case that has both."""
    compared = []
    for case, rows in grouped(averaged, *CASE).items():
        by_tool = {row["tool"]: row for row in rows}
        if (ours := by_tool.get(tool)) and (theirs := by_tool.get(peer)):
            compared.append(
                dict(zip(CASE, case, strict=True))
                | {
                    "seconds": ours["seconds"],
                    "peer_seconds": theirs["seconds"],
                    "times_sooner": theirs["seconds"] / ours["seconds"],
                    "perplexity_ratio": ours["perplexity"] / theirs["perplexity"],
                    "npmi_gain": ours["npmi"] - theirs["npmi"],
                    "small_topics": ours.get("small_topics"),
                    "peer_small_topics": theirs.get("small_topics"),
                }
            )
    return compared


def soonest_peers(averaged: list[Row]) -> list[Row]:
    """In each case, the quickest peer run whose perplexity is as low as that of our default fit."""
    found = []
    for case, rows in grouped(averaged, *CASE).items():
        ours = next((row for row in rows if row["tool"] == OURS), None)
        peers = [row for row in rows if not row["tool"].startswith(OURS)]
        if ours and peers:
            reached = [peer for peer in peers if peer["perplexity"] <= ours["perplexity"]]
            soonest = min(reached, key=lambda peer: peer["seconds"], default=None)
            found.append(
                dict(zip(CASE, case, strict=True))
                | {
                    "perplexity": ours["perplexity"],
                    "peer_runs": len(peers),
                    "soonest_to_reach_it": soonest["tool"] if soonest else "none",
                    "times_our_time": soonest and soonest["seconds"] / ours["seconds"],
                }
            )
    return found


def overall(compared: list[Row]) -> str:
    ratios = [row["times_sooner"] for row in compared if row["topics"] < MANY_TOPICS]
    if not ratios:
        return ""
    return (
        f"Over the cases with K < {MANY_TOPICS} ({len(ratios)}): {geometric_mean(ratios):.1f}× sooner "
        f"in geometric mean, and at least {min(ratios):.1f}×."
    )


def report(results: Results) -> None:
    averaged, sections = means(results.rows), []
    for (machine,), rows in grouped(averaged, "machine").items():
        default, shortened = (against(rows, OURS, peer) for peer in ("topica", "topica:300"))
        parts = {
            "Every run, as means over the seeds": (rows, ""),
            "The default fit against topica's": (default, overall(default)),
            "The default fit against 300 passes of topica": (shortened, overall(shortened)),
            "The soonest peer run to reach our perplexity": (soonest_peers(rows), ""),
            "Gibbs sampling against topica's default fit": (against(rows, f"{OURS}-gibbs", "topica"), ""),
            "Variational EM against 50 passes of scikit-learn": (
                against(rows, f"{OURS}-variational", "sklearn:50"),
                "",
            ),
        }
        sections.append(f"# {machine}")
        for title, (part, summary) in parts.items():
            sections += [f"## {title}", table(part, without=["machine"]), summary] if part else []
    results.publish(*sections)
    if averaged and plots.can_plot():
        plot(averaged, results.path.with_suffix(".png"))


def plot(averaged: list[Row], path: Path) -> None:
    cases = grouped(averaged, *CASE)
    with plots.panels(path, len(cases), 2) as grid:
        for pair, ((machine, corpus, topics), rows) in zip(grid, cases.items(), strict=True):
            for axes, measure in zip(pair, ("perplexity", "npmi"), strict=True):
                for index, name in enumerate(TOOLS):
                    runs = [row for row in rows if row["tool"].partition(":")[0] == name]
                    if points := sorted((run["seconds"], run[measure]) for run in runs):
                        marker = "*" if name.startswith(OURS) else "o"
                        axes.plot(*zip(*points, strict=True), marker=marker, color=f"C{index}", label=name)
                axes.set(xscale="log", xlabel=f"seconds on {machine}", title=f"{corpus}, K = {topics}")
                axes.set_xlim(left=min(axes.get_xlim()[0], 1), right=max(axes.get_xlim()[1], 20))
                axes.xaxis.set_major_formatter("{x:g}")
                axes.xaxis.set_minor_formatter("")
                axes.set_ylabel("NPMI (higher is better)" if measure == "npmi" else "held-out perplexity")
            pair[1].legend(fontsize=7, loc="upper left", bbox_to_anchor=(1, 1))


def race(results: Results, source: str, topics: int, tools: list[str], seeds: list[int]) -> list[str]:
    """Adds a row for each tool and seed, and returns the tools that failed."""
    import jax
    from harness.scoring import score

    jax.config.update("jax_platforms", "cpu")  # scoring must not hold an accelerator's memory
    name, counts = corpora.load(source)
    split, failed = corpora.split(counts), []
    for seed in seeds:
        for tool in tools:
            try:
                matrix, cost = in_fresh_process(timed_fit, tool, split.train, topics, seed)
            except subprocess.CalledProcessError:
                failed.append(tool)
                continue
            row = {"corpus": name, "topics": topics, "tool": tool, "seed": seed} | cost | score(matrix, split)
            print(line(results.add([row])[0]), flush=True)
    return failed


def main() -> None:
    parser = command_line(__doc__, "time_to_quality")
    parser.add_argument("corpus", nargs="?")
    parser.add_argument("topics", nargs="?", type=int, default=50)
    parser.add_argument("tools", nargs="*", default=[OURS, "topica"], help=", ".join(TOOLS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="of the fits; the split is fixed")
    parser.add_argument("--quiet", action="store_true", help="print only the new rows, and draw nothing")
    arguments = parser.parse_args()
    tools = ALL if arguments.tools == ["all"] else arguments.tools
    for tool in tools:
        if re.sub(r":[1-9]\d*$", "", tool) not in TOOLS:
            parser.error(f"{tool} is not NAME or NAME:PASSES, with a name among {', '.join(TOOLS)}")
    results, failed = Results(arguments.results, KEYS), []
    if arguments.corpus:
        if absent := [tool for tool in tools if not is_installed(tool)]:
            print(f"Not installed: {', '.join(absent)}")
        tools = [tool for tool in tools if tool not in absent]
        failed = race(results, arguments.corpus, arguments.topics, tools, arguments.seeds)
    if results.rows and not arguments.quiet:
        report(results)
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
