"""What every model offers to `fit` and to the fitted model."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms.base import Algorithm
from jaxtopics.data.blocks import Blocks
from jaxtopics.data.corpus import Corpus
from jaxtopics.kernels.rows import over_topics
from jaxtopics.random import SampledCorpus, count_tokens, sample_words
from jaxtopics.types import InputError, Key, Tree, float_type


class Model:
    """A frozen pytree of settings: priors are traced, sizes are static.

    What a fit learns is apart from it, in `Parameters`: a NamedTuple of arrays that has `topics`, (K, V),
    and `sizes`, (K,), each topic's expected number of training tokens.
    """

    Parameters: ClassVar[type]
    keep_order: ClassVar[bool] = False  # whether it needs the order of the words
    num_topics: int

    @property
    def fewest_topics(self) -> int:
        """The smallest K that its other settings allow."""
        return 1

    @property
    def learns_from_metadata(self) -> bool:
        """Whether its topics were shaped by something known of each training document, such as a label."""
        return False

    def word_prior(self, parameters: Tree) -> Float[ArrayLike, "*#K #V"]:
        """What was added to the counts to make the topics."""
        return parameters.eta  # type: ignore[no-any-return]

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

    def bind(self, corpus: Corpus) -> Model:
        """The model to train on this corpus, after checking it against the corpus's sizes.

        A model that learns from more than words, such as labels, takes them here as keywords of `fit`, each
        with a value for every document.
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

    def infer(
        self, parameters: Tree, rows: Float[Array, "R S K"], block: Blocks, inputs: Tree
    ) -> Float[Array, "R K"]:
        """The topic proportions of each row's document. `inputs` is what `document_inputs` gave, by row."""
        raise NotImplementedError

    def document_inputs(self, parameters: Tree, corpus: Corpus) -> Tree:
        """Arrays over new documents that inference needs. A model takes them here as keywords of `transform`."""
        return None

    def log_predictive(
        self, parameters: Tree, rows: Float[Array, "R S K"], block: Blocks, proportions: Float[Array, "R K"]
    ) -> Float[Array, "R S"]:
        """The log probability that a further word of the document is each slot's word."""
        return jnp.log(over_topics(rows, proportions))

    def sample(self, key: Key, parameters: Tree, num_documents: int, length: ArrayLike) -> Any:
        """A corpus from the generative process, with its hidden truth. It has `counts` at least."""
        raise NotImplementedError


def sample_given(
    key: Key,
    topics: Float[Array, "K V"],
    assignments: Int[np.ndarray, " T"],
    lengths: Int[np.ndarray, " D"],
    proportions: Float[np.ndarray, "D K"] | None = None,
) -> SampledCorpus:
    """The last step of a generative process: a word for each token, from the topic that it was assigned."""
    words, offsets = sample_words(key, topics, assignments), np.concatenate([[0], np.cumsum(lengths)])
    counts = count_tokens(words, lengths, topics.shape[1])
    return SampledCorpus(counts, np.asarray(topics), proportions, words, assignments, offsets)


def known_keywords(model: Model) -> list[str]:
    """The keywords of `fit` that this model learns from."""
    return list(inspect.signature(model.bind).parameters)[1:]


def check_known(model: Model, known: Iterable[str]) -> None:
    """The keywords that `fit` does not know itself go to the model."""
    accepted = known_keywords(model)
    for name in known:
        if name not in accepted:
            raise InputError(
                f"fit has no keyword {name!r} for {type(model).__name__}, which learns from "
                f"{' or '.join(f'{each}=' for each in accepted) or 'the words alone'}."
            )


def check_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r}; expected a whole number, at least {least}.")


def as_prior(name: str, value: Any, *, allow_zero: bool = False, required: bool = False) -> Any:
    """A checked array. None stays None unless one is `required`, and a traced value is taken on trust."""
    if value is None and required:
        raise InputError(f"{name} is None, but this model cannot learn it; expected a number or an array.")
    if value is None or isinstance(value, jax.core.Tracer):
        return value
    try:
        prior = np.asarray(value, float_type())
    except (TypeError, ValueError):
        raise InputError(f"{name} is {value!r:.60}; expected a number or an array of numbers.") from None
    valid = np.isfinite(prior) & (prior >= 0 if allow_zero else prior > 0)
    if not valid.all():
        wanted = "zero or more" if allow_zero else "positive"
        raise InputError(f"{name} holds {prior[~valid][0]:g}; a prior must be {wanted} and finite.")
    return prior


def check_numbers(
    model: Model, learned: tuple[str, ...] = (), required: tuple[str, ...] = (), *, allow_zero: bool = False
) -> None:
    """Turn these fields into checked single numbers. The `learned` ones may be None."""
    for name in learned + required:
        value = as_prior(name, getattr(model, name), allow_zero=allow_zero, required=name in required)
        if np.ndim(value):
            raise InputError(f"{name} has shape {np.shape(value)}; expected one number.")
        vars(model)[name] = value


def check_shape(name: str, value: Any, rows: int, columns: int, meaning: str) -> None:
    """A prior is one number, one for each column, or one for each row and column."""
    if value is not None and np.shape(value) not in ((), (columns,), (rows, columns)):
        raise InputError(
            f"{name} has shape {np.shape(value)}; expected a number, ({columns},), "
            f"or ({rows}, {columns}) for {meaning}."
        )
