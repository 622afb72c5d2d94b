"""What every model offers to `fit` and to the fitted model."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxtopics.algorithms import Algorithm
from jaxtopics.algorithms.streamed import StreamedFit
from jaxtopics.checks import as_prior
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.evaluation.completion import Predictor
from jaxtopics.types import InputError, Key, Tree


class Model(Predictor):
    """A frozen pytree of settings: priors are traced, sizes are static.

    What a fit learns is apart from it, in `Parameters`: a NamedTuple of arrays that has `topics`, (K, V),
    and `sizes`, (K,), each topic's expected number of training tokens.
    """

    Parameters: ClassVar[type]
    keep_order: ClassVar[bool] = False  # whether it needs the order of the words
    # The methods that can read a corpus a part at a time, each with its function from `algorithms.streamed`.
    streamed_methods: ClassVar[Mapping[str, Callable[..., StreamedFit]]] = {}
    num_topics: int

    @property
    def fewest_topics(self) -> int:
        """The smallest K that its other settings allow."""
        return 1

    @property
    def learns_from_metadata(self) -> bool:
        """Whether its topics were shaped by something given of each training document, such as a label."""
        return False

    def word_prior(self, parameters: Tree) -> Float[ArrayLike, "*#K #V"]:
        """What was added to the counts to make the topics."""
        return parameters.eta

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        """A constructor for each algorithm that can fit this model. The first is the default."""
        raise NotImplementedError

    def algorithm(self, method: str | None = None, **options: Any) -> Algorithm:
        """The algorithm that `fit` runs for this method."""
        methods = self.methods()
        if method is not None and method not in methods:
            raise InputError(
                f"{type(self).__name__} has no method {method!r}; choose from {', '.join(methods)}."
            )
        method = method or next(iter(methods))
        try:
            return methods[method](**options)
        except TypeError as error:
            if not options:
                raise
            raise InputError(
                f"The options do not suit {type(self).__name__}'s {method!r} method: {error}"
            ) from None

    def bind(self, corpus: Any) -> Model:
        """The model to train on this corpus, after checking it against the corpus's sizes.

        A model that learns from more than words, such as labels, takes them here as keywords of `fit`, each
        with a value for every document. It gets a `Corpus` or, if the method can stream, perhaps a `ShardedCorpus`.
        """
        return self

    def without_training(self) -> Model:
        """What a fitted model holds of a bound one, which is nothing about single documents."""
        own: Any = self
        names = [field.name for field in dataclasses.fields(own) if field.metadata.get("for_training")]
        return dataclasses.replace(own, **dict.fromkeys(names))

    def table(self, parameters: Tree) -> Float[Array, "V K"]:
        """The numbers that inference needs for each word."""
        return parameters.topics.T

    def document_inputs(self, parameters: Tree, corpus: Corpus) -> Tree:
        """Arrays over new documents that inference needs. A model takes them here as keywords of `transform`."""
        return None

    def sample(self, key: Key, parameters: Tree, num_documents: int, length: ArrayLike) -> Any:
        """A corpus from the generative process, with its hidden truth. It has `counts` at least."""
        raise NotImplementedError


def side_info_keywords(model: Model) -> list[str]:
    """The keywords of `fit` that this model learns from."""
    return list(inspect.signature(model.bind).parameters)[1:]


def check_side_info(model: Model, side_info: Iterable[str]) -> None:
    """The keywords that `fit` does not know itself go to the model."""
    accepted = side_info_keywords(model)
    for name in side_info:
        if name not in accepted:
            raise InputError(
                f"fit has no keyword {name!r} for {type(model).__name__}, which learns from "
                f"{' or '.join(f'{each}=' for each in accepted) or 'the words alone'}."
            )


def check_priors(
    model: Model,
    learned: tuple[str, ...] = (),
    required: tuple[str, ...] = (),
    *,
    allow_zero: bool = False,
    arrays: bool = False,
) -> None:
    """Turn these fields into checked single numbers, or `arrays`. The `learned` ones may be None."""
    for name in learned + required:
        value = as_prior(name, getattr(model, name), allow_zero=allow_zero, required=name in required)
        if np.ndim(value) and not arrays:
            raise InputError(f"{name} has shape {np.shape(value)}; expected one number.")
        vars(model)[name] = value
