"""Resuming a checkpoint of format version 1 under the present algorithms."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from jaxtopics import storage

KIND = "checkpoint"
RETUNED = re.compile(
    r"algorithm.*\.(surplus|explore_steps|has_background|progress_tolerance|finish_\w+|sample_tokens"
    r"|step_size.offset|wait|start_alpha|warm_up_steps|word_heat|counts|targets|covariates|burn_in|num_samples|num_batches)"
)


def first_version(path: str | os.PathLike[str] | None) -> int:
    """The format version under which a checkpoint's fit began."""
    if path is None or not Path(path).exists():
        return storage.VERSION
    version, saved = storage.peek(path, kind=KIND)
    return int(saved.get("first_version", version))


def earlier_shape(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The options that gave the state in an earlier release's checkpoint its shape. For any other file, none."""
    if not Path(path).exists():
        return {}
    version, saved = storage.peek(path, kind=KIND)
    settings = {name.rpartition(".")[2]: value for name, value in saved["identity"].items()}
    if version == storage.VERSION or "surplus" not in settings:
        return saved.get("shape", {})  # a fit that took them keeps them in its later checkpoints
    return {
        "surplus": float(settings["surplus"]),
        "keeps_width": settings["keeps_width"] == "True",
        "active_groups": 0,
    }


def migrated_state(saved: list[np.ndarray], fresh: list[Any], identity: dict[str, Any]) -> list[Any]:
    """The arrays of an older state, in today's order.

    Those with three axes are the documents' topic counts. If the documents are now packed otherwise, as a stream's
    sample may be, they start afresh under the saved topics.
    """
    if identity["algorithm"] in ("AilmentEM", "AilmentGibbs"):  # The weights, γ and λ stood beside α.
        saved = [*saved[:3], *saved[6:9], *saved[3:6], *saved[9:]]
    if any(
        name.endswith(".surplus") for name in identity
    ):  # Cross-fitting now says how many words a row has.
        saved = [*saved[:6], np.ones(len(saved[0]), saved[0].dtype), *saved[6:]]
    by_document = [[np.shape(each) for each in arrays if np.ndim(each) == 3] for arrays in (saved, fresh)]
    rest = [each for each in saved if each.ndim != 3]
    if by_document[0] == by_document[1] or len(rest) != len(fresh) - len(by_document[1]):
        return saved
    return [each if np.ndim(each) == 3 else rest.pop(0) for each in fresh]
