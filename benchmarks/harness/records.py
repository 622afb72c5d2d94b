"""Results files: rows that accumulate, with the machines that measured them."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from harness.measuring import CORES

Row = dict[str, Any]

FOLDER = Path(__file__).parents[1] / "results"
PACKAGES = "jaxtopics jax jaxlib numpy scipy scikit-learn gensim tomotopy topica pyrmallet".split()  # noqa: SIM905


def command_line(description: str | None, name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--results", type=Path, default=FOLDER / f"{name}.json", metavar="FILE",
        help="rows are added to it, and the tables and plots go beside it",
    )  # fmt: skip
    return parser


def this_machine() -> Row:
    processor, versions = platform.processor() or platform.machine(), {"python": platform.python_version()}
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = found[1]
    for package in PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    memory = round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30)
    name = f"{processor}, {CORES} cores"
    return {"name": name, "memory_gib": memory, "system": platform.system(), "versions": versions}


class Results:
    """A row replaces the one that has the same machine and the same `keys`."""

    def __init__(self, path: Path, keys: Sequence[str]) -> None:
        self.path, self.keys = path, ("machine", *keys)
        self.machines: dict[str, Row] = {}
        self._rows: dict[tuple[Any, ...], Row] = {}
        if path.exists():
            self.merge(path)

    @property
    def rows(self) -> list[Row]:
        return list(self._rows.values())

    def merge(self, path: Path) -> None:
        stored = json.loads(path.read_text(encoding="utf-8"))
        self.machines |= stored["machines"]
        self._keep(stored["rows"])

    def add(self, rows: Iterable[Row]) -> list[Row]:
        """Save rows measured on this machine at once, so that a run that is cut short loses none."""
        machine = this_machine()
        name = machine.pop("name")
        rows = [{"machine": name} | {key: _rounded(value) for key, value in row.items()} for row in rows]
        if self.path.exists():  # another run may have added to it
            self.merge(self.path)
        self.machines[name] = machine
        self._keep(rows)
        self.save()
        return rows

    def save(self) -> None:
        rows = ",\n".join(json.dumps(row, separators=(",", ":")) for row in self.rows)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".part")
        draft.write_text(f'{{"machines":{json.dumps(self.machines)},\n"rows":[\n{rows}\n]}}\n', "utf-8")
        draft.replace(self.path)

    def publish(self, *sections: str) -> None:
        """Print Markdown, and write it beside the results."""
        text = "\n\n".join(filter(None, sections))
        self.path.with_suffix(".md").write_text(text + "\n", encoding="utf-8")
        print(f"\n{text}")

    def publish_by(self, *keys: str) -> None:
        """A table for each machine and each value of the keys."""
        groups = grouped(self.rows, *(keys := (*keys, "machine")))
        self.publish(*(f"## {', '.join(values)}\n\n{table(rows, keys)}" for values, rows in groups.items()))

    def _keep(self, rows: Iterable[Row]) -> None:
        self._rows |= {tuple(row.get(key) for key in self.keys): row for row in rows}


def grouped(rows: Iterable[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def table(rows: Sequence[Row], without: Sequence[str] = ()) -> str:
    """Markdown, with a column for each key that any row has."""
    columns = list(dict.fromkeys(key for row in rows for key in row if key not in without))
    lines = [[key.replace("_", " ") for key in columns], ["---"] * len(columns)]
    lines += [[_cell(row.get(key)) for key in columns] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def line(row: Row) -> str:
    return "  ".join(f"{key}={_cell(value)}" for key, value in row.items() if key != "machine")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.{int(abs(value) < 1e4)}f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else str(value).replace("|", "\\|")


def _rounded(value: Any) -> Any:
    return float(f"{value:.5g}") if isinstance(value, float) else value
