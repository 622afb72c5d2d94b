"""Stored rows, and the ratios made from them."""

import operations
import pytest
import throughput
import time_to_quality as quality
from harness import measuring, plots, records


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr(plots, "can_plot", lambda: False)


def run(tool, seconds, perplexity, corpus="a", topics=10, seed=0, npmi=0.2):
    case = {"machine": "m", "corpus": corpus, "topics": topics, "tool": tool, "seed": seed}
    return case | {"seconds": seconds, "perplexity": perplexity, "npmi": npmi}


def test_a_rerun_replaces_its_row_and_keeps_those_of_other_runs(tmp_path):
    first, second = (records.Results(tmp_path / "r.json", ["tool"]) for _ in range(2))
    first.add([{"tool": "a", "seconds": 1}, {"tool": "b", "seconds": 2}])
    second.add([{"tool": "c", "seconds": 3}])
    first.add([{"tool": "a", "seconds": 4}])
    stored = records.Results(tmp_path / "r.json", ["tool"])
    assert {row["tool"]: row["seconds"] for row in stored.rows} == {"a": 4, "b": 2, "c": 3}
    assert "jax" in stored.machines[stored.rows[0]["machine"]]["versions"]


def test_ratios_come_from_means_over_seeds():
    rows = quality.means([
        run("jaxtopics", 1, 90), run("jaxtopics", 3, 110, seed=1), run("topica", 8, 125, npmi=0.15),
        run("topica:100", 1, 101), run("topica:300", 6, 100), run("mallet", 9, 80), run("jaxtopics-gibbs", 1, 70),
        run("jaxtopics", 1, 50, "b"), run("topica", 16, 60, "b"),
        run("jaxtopics", 1, 50, "b", 500), run("topica", 2, 60, "b", 500),
    ])  # fmt: skip
    compared = quality.against(rows, "jaxtopics", "topica")
    assert [row["times_sooner"] for row in compared] == [4, 16, 2]
    assert (compared[0]["perplexity_ratio"], compared[0]["npmi_gain"]) == pytest.approx((0.8, 0.05))
    assert "8.0× sooner in geometric mean, and at least 4.0×" in quality.overall(compared)
    soonest = [(row["soonest_to_reach_it"], row["times_our_time"]) for row in quality.soonest_peers(rows)]
    assert soonest == [("topica:300", 3), ("none", None), ("none", None)]


def test_a_peer_is_compared_with_our_row_of_the_same_case():
    rows = [("x", "jaxtopics", 1), ("y", "jaxtopics", 2), ("x", "numpy", 6), ("y", "numpy", 1)]
    rows = operations.with_ratios([dict(zip(("case", "tool", "seconds"), row, strict=True)) for row in rows])
    assert [row.get("times_faster") for row in rows] == [None, None, 6, 0.5]


def measure_with_fakes(monkeypatch, path, machine, perplexities, budget=60):
    """The default grid on made-up back ends, of which the GPU is twenty times faster."""

    def measure(_, platform, shape, names):
        speed = 20.0 if platform == "gpu" else 1.0
        figures = {"tokens_per_s": speed, "gb_per_s": speed, "perplexity": perplexities[platform]}
        return [
            {"operation": name, **dict(zip(throughput.SIZES, shape, strict=True)), **figures}
            for name in names
        ]

    monkeypatch.setattr(throughput, "in_fresh_process", measure)
    monkeypatch.setattr(records, "this_machine", lambda: {"name": machine})
    results = records.Results(path, throughput.KEYS)
    backends = {platform: {"device": platform, "bandwidth_gb_s": 40.0} for platform in perplexities}
    throughput.run_grid(results, backends, None, ["gibbs"], budget)
    return results


def test_two_machines_merge_into_one_table(monkeypatch, tmp_path):
    laptop = measure_with_fakes(monkeypatch, tmp_path / "a.json", "laptop", {"cpu": 100.0})
    assert not throughput.compare(laptop.rows)
    server = measure_with_fakes(monkeypatch, tmp_path / "b.json", "server", {"cpu": 100.0, "gpu": 101.0})
    assert len(server.rows) == 2 * len(throughput.GRID) + len(throughput.ACCELERATOR_GRID)
    assert {row["bandwidth_share"] for row in server.rows} == {0.025, 0.5}
    laptop.merge(server.path)
    pairs = throughput.compare(laptop.rows)
    assert len(pairs) == 2 * len(throughput.GRID)
    assert {(pair["cpu"], pair["speed_up"], pair["agrees"]) for pair in pairs} == {
        ("laptop", 20, True),
        ("server", 20, True),
    }
    throughput.report(laptop)
    assert "| laptop | gpu | 1 | 20 | 20 | 1.01 | True |" in (tmp_path / "a.md").read_text()


@pytest.mark.parametrize("perplexity", [110.0, float("nan")])
def test_back_ends_that_differ_in_quality_fail_the_run(monkeypatch, tmp_path, perplexity):
    results = measure_with_fakes(
        monkeypatch, tmp_path / "r.json", "server", {"cpu": 100.0, "gpu": perplexity}
    )
    with pytest.raises(SystemExit, match="differ in quality"):
        throughput.report(results)


def test_work_past_the_budget_is_skipped_and_named(monkeypatch, tmp_path, capsys):
    assert not measure_with_fakes(monkeypatch, tmp_path / "r.json", "laptop", {"cpu": 1.0}, budget=-1).rows
    assert capsys.readouterr().out.count("Skipped") == len(throughput.GRID)


def test_a_fresh_process_has_its_own_peak_memory():
    assert 1 < measuring.in_fresh_process(measuring.peak_megabytes) < measuring.peak_megabytes()
