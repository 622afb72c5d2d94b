"""Checks on the priors of a model that takes each as a single number."""

from __future__ import annotations

import numpy as np

from jaxtopics.models.base import Model, as_prior
from jaxtopics.types import InputError


def check_numbers(model: Model, learned: tuple[str, ...] = (), required: tuple[str, ...] = ()) -> None:
    """Turn these fields into checked arrays. The `learned` ones may be None."""
    for name in learned + required:
        vars(model)[name] = value = as_prior(name, getattr(model, name), required=name in required)
        if np.ndim(value):
            raise InputError(f"{name} has shape {np.shape(value)}; expected one number.")
