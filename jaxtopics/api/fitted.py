"""The fitted model that users hold."""

from __future__ import annotations

import dataclasses
import os
from functools import cached_property
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxtopics.api import archive
from jaxtopics.data.corpus import Corpus, as_corpus
from jaxtopics.data.tokenizer import Tokenizer
from jaxtopics.evaluation.completion import HeldOut, complete, infer_proportions
from jaxtopics.fitting.backend import compiled
from jaxtopics.fitting.driver import History
from jaxtopics.models.base import Model, check_count
from jaxtopics.types import Tree


@dataclasses.dataclass(frozen=True, eq=False)
class Provenance:
    """What a fitted model holds besides numbers.

    All instances are equal, so that `jit` compiles once for models that differ only in these.
    """

    vocabulary: tuple[str, ...] | None = None
    tokenizer: Tokenizer | None = None
    history: History | None = None
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # method, seed and limits of the fit

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Provenance)

    def __hash__(self) -> int:
        return 0


class Fitted:
    """A model with its learned parameters. It is a pytree of those; inside `jit` it has no vocabulary.

    Each field of the parameters is also an attribute: for LDA, `topics`, `alpha`, `eta` and `sizes`.
    """

    kinds: ClassVar[dict[str, tuple[type[Model], type[Fitted]]]] = {}

    def __init_subclass__(cls, models: tuple[type[Model], ...] = ()) -> None:
        """`class FittedX(Fitted, models=(X,))` is what `fit` and `load` return for the model X."""
        cls.kinds.update({model.__name__: (model, cls) for model in models})
        jax.tree_util.register_pytree_node_class(cls)

    def __init__(self, model: Model, parameters: Tree, provenance: Provenance | None = None) -> None:
        self.model, self.parameters, self.provenance = model, parameters, provenance or Provenance()

    @classmethod
    def of(cls, model: Model, parameters: Tree, provenance: Provenance | None = None) -> Fitted:
        """An instance of the subclass that serves this model."""
        known = (cls.kinds[base.__name__][1] for base in type(model).__mro__ if base.__name__ in cls.kinds)
        return next(known, Fitted)(model, parameters, provenance)

    def tree_flatten(self) -> tuple[tuple[Model, Tree], Provenance]:
        return (self.model, self.parameters), self.provenance

    @classmethod
    def tree_unflatten(cls, provenance: Provenance, children: tuple[Model, Tree]) -> Self:
        # A compiled function serves other vocabularies too, so it must not keep or return this one.
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(children))
        return cls(*children, None if traced else provenance)

    def __getattr__(self, name: str) -> Any:
        if name in getattr(vars(self).get("parameters"), "_fields", ()):
            return getattr(self.parameters, name)
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.parameters._fields]

    def __repr__(self) -> str:
        ending = "" if self.history is None else f", {len(self.history)} steps, {self.history.stop_reason}"
        return f"<fitted {type(self.model).__name__}: {self.num_topics} topics, {self.num_words:,} words{ending}>"

    @property
    def topics(self) -> Float[Array, "K V"]:
        """Each topic's distribution over the words."""
        return self.parameters.topics

    @property
    def num_topics(self) -> int:
        return self.topics.shape[-2]

    @property
    def num_words(self) -> int:
        return self.topics.shape[-1]

    @property
    def vocabulary(self) -> tuple[str, ...] | None:
        return self.provenance.vocabulary

    @property
    def tokenizer(self) -> Tokenizer | None:
        return self.provenance.tokenizer

    @property
    def history(self) -> History | None:
        return self.provenance.history

    @property
    def stop_reason(self) -> str | None:
        return None if self.history is None else self.history.stop_reason

    @cached_property
    def table(self) -> Float[Array, "V K"]:
        """The parameters in the layout that inference gathers from."""
        return compiled(type(self.model).table)(self.model, self.parameters)

    def top_words(self, count: int = 10) -> list[list[str]] | list[list[int]]:
        """Each topic's most probable words, or their columns if there is no vocabulary."""
        return self.name_top(self.topics, count)

    def name_top(
        self, weights: Float[ArrayLike, "rows V"], count: int = 10
    ) -> list[list[str]] | list[list[int]]:
        """The words of most weight in each row."""
        check_count("count", count)
        weights = -np.asarray(weights)
        top = np.sort(np.argpartition(weights, min(count, weights.shape[1]) - 1)[:, :count])
        top = np.take_along_axis(top, np.take_along_axis(weights, top, 1).argsort(kind="stable"), 1).tolist()
        vocabulary = self.vocabulary
        return top if vocabulary is None else [[vocabulary[word] for word in row] for row in top]

    def encode(self, documents: Any) -> Corpus:
        """Documents in this model's columns. Words outside its vocabulary are dropped, and counted in `unseen`."""
        return as_corpus(
            documents,
            vocabulary=self.vocabulary,
            tokenizer=self.tokenizer,
            num_words=self.num_words,
            keep_order=self.model.keep_order,
        )

    def transform(self, documents: Any, **known: Any) -> Float[np.ndarray, "D K"]:
        """Each document's topic proportions. They depend on no other document; an empty one gets the prior mean."""
        corpus = self.encode(documents)
        inputs = self.model.document_inputs(self.parameters, corpus, **known)
        return infer_proportions(self.model, self.parameters, self.table, corpus.counts, inputs)

    def held_out(self, documents: Any, *, seed: int = 0, **known: Any) -> HeldOut:
        """Document completion on new documents: the log-likelihood, the perplexity and the unseen share."""
        corpus = self.encode(documents)
        inputs = self.model.document_inputs(self.parameters, corpus, **known)
        return complete(self.model, self.parameters, self.table, corpus, inputs, seed)

    def perplexity(self, documents: Any, *, seed: int = 0, **known: Any) -> float:
        """Held-out perplexity: infer from a random half of each document's tokens, and predict the rest."""
        return self.held_out(documents, seed=seed, **known).perplexity

    def sample(self, num_documents: int, length: ArrayLike, *, seed: int = 0) -> Any:
        """A corpus from the fitted generative process, with its hidden truth."""
        return self.model.sample(jax.random.key(seed), self.parameters, num_documents, length)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `jaxtopics.load` reads. If it fails, any older file stays whole."""
        archive.write(path, self.model, self.parameters, vars(self.provenance))


jax.tree_util.register_pytree_node_class(Fitted)


def load(path: str | os.PathLike[str]) -> Fitted:
    """Read a model that `Fitted.save` wrote. No code in the file is run."""
    model, parameters, provenance = archive.read(path, {name: kind[0] for name, kind in Fitted.kinds.items()})
    return Fitted.of(model, parameters, Provenance(**provenance))
