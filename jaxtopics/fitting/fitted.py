"""The fitted model that users hold."""

from __future__ import annotations

import dataclasses
import os
import textwrap
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int
from scipy import sparse

from jaxtopics import evaluation
from jaxtopics.algorithms.crossfit.schedule import Schedule
from jaxtopics.checks import check_count
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sequences import Sequences
from jaxtopics.corpus.sharded import ShardedCorpus
from jaxtopics.evaluation.completion import HeldOut, complete, infer_proportions
from jaxtopics.evaluation.words import copies, largest
from jaxtopics.fitting import archive
from jaxtopics.fitting.driver import History
from jaxtopics.fitting.model import Model
from jaxtopics.io.as_corpus import as_corpus
from jaxtopics.io.documents import iter_documents
from jaxtopics.io.prepared import as_prepared
from jaxtopics.memory import require_memory
from jaxtopics.programs import compiled, require_own_runtime
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.types import InputError, Tree

PROPORTIONS_AT_ONCE = 1 << 25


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


class Update(NamedTuple):
    """What new documents did to a model."""

    unseen_share: float  # of their tokens, which were outside the vocabulary and dropped
    drift: Float[np.ndarray, " K"]  # the total variation from each old topic to the new one
    taken_over: list[int]  # the topics that moved by over a half, or lost over half of their top ten words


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

    @property
    def schedule(self) -> Schedule | None:
        """How cross-fitted EM ran, if it made this model. As `options=schedule._asdict()` it repeats the fit."""
        recorded = self.provenance.settings.get("schedule")
        return None if recorded is None else Schedule(**recorded)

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
        top = largest(np.asarray(weights), count).tolist()
        vocabulary = self.vocabulary
        return top if vocabulary is None else [[vocabulary[word] for word in row] for row in top]

    def encode(self, documents: Any, *, keep_order: bool = False) -> Corpus:
        """Documents in this model's columns. Words outside its vocabulary are dropped, and counted in `unseen`."""
        require_own_runtime()  # every kind of inference starts here
        prepared = as_prepared(documents)
        return as_corpus(
            documents if prepared is None else prepared.load(),
            vocabulary=self.vocabulary,
            tokenizer=self.tokenizer,
            num_words=self.num_words,
            keep_order=keep_order or self.model.keep_order,
        )

    def tokens(self, documents: Any) -> list[list[str]] | list[list[int]]:
        """Each document's words that the vocabulary keeps, in order. Counts have none, so theirs go by column."""
        sequences = self._ordered(documents)[1]
        words = (
            sequences.words if self.vocabulary is None else np.array(self.vocabulary, object)[sequences.words]
        )
        return [part.tolist() for part in by_document(words, sequences.offsets)]

    def _ordered(self, documents: Any) -> tuple[Corpus, Sequences]:
        documents = list(documents) if isinstance(documents, Iterator) else documents
        try:
            corpus = self.encode(documents, keep_order=True)
        except InputError:  # counts; any other fault is raised again here
            corpus = self.encode(documents)
        return corpus, corpus.sequences or _in_column_order(corpus)

    def transform(self, documents: Any, **side_info: Any) -> Float[np.ndarray, "D K"]:
        """Each document's topic proportions. They depend on no other document; an empty one gets the prior mean."""
        corpus = self.encode(documents)
        inputs = self.model.document_inputs(self.parameters, corpus, **side_info)
        return infer_proportions(self.model, self.parameters, self.table, corpus.counts, inputs)

    def top_topics(self, documents: Any, count: int = 10, **side_info: Any) -> sparse.csr_array:
        """Each document's `count` largest proportions, as a sparse (D, K) matrix. It never holds all of the rest."""
        check_count("count", count)
        corpus, parts = (
            self.encode(documents),
            [sparse.csr_array((0, self.num_topics), dtype=self.topics.dtype)],
        )
        step = len(corpus) if side_info else PROPORTIONS_AT_ONCE // self.num_topics + 1
        for first in range(0, len(corpus), max(step, 1)):
            shares = self.transform(corpus[first : first + step], **side_info)
            topics = np.sort(largest(shares, count))
            offsets = np.arange(len(topics) + 1) * topics.shape[1]
            parts.append(
                sparse.csr_array(
                    (np.take_along_axis(shares, topics, 1).ravel(), topics.ravel(), offsets), shares.shape
                )
            )
        return sparse.vstack(parts, "csr")

    def transform_batches(
        self, source: Any, batch_size: int = 50_000, **reading: Any
    ) -> Iterator[tuple[list[str], Float[np.ndarray, "D K"]]]:
        """The ids and proportions of a prepared corpus or a file of any size, in order, a batch at a time."""
        check_count("batch_size", batch_size)
        if (prepared := as_prepared(source)) is not None:
            batches = prepared.batches(batch_size)
        else:
            batches = iter_documents(source, batch_size, num_words=self.num_words, **reading)
        return ((batch.ids, self.transform(batch)) for batch in batches)

    def update(self, documents: Any, *, keep: float = 1.0, **settings: Any) -> Fitted:
        """A model that has also learned from new documents. Only LDA can do so: see `FittedLDA.update`."""
        raise InputError(
            f"Only LDA can be updated, and this is {type(self.model).__name__}. "
            "Fit all the documents together, starting from topics=fitted.topics."
        )

    def held_out(self, documents: Any, *, seed: int = 0, **side_info: Any) -> HeldOut:
        """Document completion on new documents: the log-likelihood, the perplexity and the unseen share."""
        corpus = self.encode(documents)
        inputs = self.model.document_inputs(self.parameters, corpus, **side_info)
        return complete(self.model, self.parameters, self.table, corpus, inputs, seed)

    def perplexity(self, documents: Any, *, seed: int = 0, **side_info: Any) -> float:
        """Held-out perplexity: infer from a random half of each document's tokens, and predict the rest."""
        return self.held_out(documents, seed=seed, **side_info).perplexity

    def log_likelihood(self, documents: Any) -> Float[np.ndarray, " D"]:
        """The marginal log p(words) of each document, as a sequence. It is exact where a closed form exists."""
        raise InputError(f"{type(self.model).__name__} has no marginal likelihood; use `perplexity`.")

    def coherence(self, documents: Any, measure: Any = "npmi", **options: Any) -> Float[np.ndarray, " K"]:
        """Each topic's coherence in these documents. See `evaluation.coherence`."""
        return evaluation.coherence(
            self.topics, documents, measure, vocabulary=self.vocabulary, tokenizer=self.tokenizer, **options
        )

    def diversity(self, top: int = 25) -> float:
        """The share of distinct words among the topics' top words."""
        return evaluation.diversity(self.topics, top)

    @property
    def copies(self) -> list[list[int]]:
        """The groups of topics that are nearly the same. A sound fit has none."""
        return copies(self.topics)

    def tested(self, bound: Any, corpus: ShardedCorpus) -> Self:
        """The last step of `fit`: this model, with whatever the bound one kept out of the passes put to use."""
        return self

    def token_shares(self) -> tuple[Float[np.ndarray, " K"], dict[str, Float[np.ndarray, " V"]]]:
        """The share of the training tokens in each topic and, by word, in any other named source of words."""
        sizes = np.maximum(np.asarray(self.sizes, np.float64), 1e-30)
        return sizes / sizes.sum(), {}

    def cautions(self) -> list[str]:
        """What is wrong with these topics, in sentences. `fit` gives each as a `TopicWarning`."""
        if not (groups := self.copies):
            return []
        named = "; ".join(", ".join(map(str, group)) for group in groups)
        return [
            f"These topics are copies of each other: {textwrap.shorten(named, 80, placeholder=' …')}. The documents "
            f"gave fewer than {self.num_topics} distinct ones. Use fewer topics, more documents or more steps."
        ]

    @property
    def last_update(self) -> Update | None:
        """What `update` changed, if it made this model."""
        found = self.provenance.settings.get("last_update")
        return found and Update(**found | {"drift": np.array(found["drift"])})

    def exclusivity(self, top: int = 10) -> Float[np.ndarray, " K"]:
        """How much of its top words' probability each topic has to itself."""
        return evaluation.exclusivity(self.topics, top)

    def stability(self, others: Fitted | Iterable[Fitted], **options: Any) -> evaluation.Stability:
        """How well these topics agree with those of other fits, matched one to one."""
        fits = [self, others] if isinstance(others, Fitted) else [self, *others]
        if len({each.vocabulary for each in fits} - {None}) > 1:
            raise InputError("The fits have different vocabularies. Fit them all on one Corpus.")
        return evaluation.stability([each.topics for each in fits], **options)

    def sample(self, num_documents: int, length: ArrayLike, *, seed: int = 0) -> Any:
        """A corpus from the fitted generative process, with its hidden truth."""
        require_own_runtime()
        return self.model.sample(jax.random.key(seed), self.parameters, num_documents, length)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `jaxtopics.load` reads. If it fails, any older file stays whole."""
        archive.write(path, self.model, self.parameters, vars(self.provenance))


jax.tree_util.register_pytree_node_class(Fitted)


def by_document(values: np.ndarray, offsets: Int[np.ndarray, " D+1"]) -> list[np.ndarray]:
    """An array over all tokens, cut into one for each document."""
    return [values[start:end] for start, end in pairwise(offsets.tolist())]


def reserve_room_by_token(corpus: Corpus, width: int = 1) -> None:
    """For a result of so many numbers for each token."""
    job = f"A result for each of {corpus.num_tokens:,.0f} tokens"
    require_memory(
        (32 + 8 * width) * corpus.num_tokens, job, "Check the counts, or take fewer documents at a time."
    )


def _in_column_order(corpus: Corpus) -> Sequences:
    if np.any(corpus.counts.data % 1):
        raise InputError(
            "The counts are fractional, so they have no single tokens. Pass whole counts or texts."
        )
    reserve_room_by_token(corpus)
    return Sequences.of_counts(corpus.counts)


def load(path: str | os.PathLike[str]) -> Fitted:
    """Read a model that `Fitted.save` wrote. No code in the file is run."""
    model, parameters, provenance = archive.read(path, {name: kind[0] for name, kind in Fitted.kinds.items()})
    return Fitted.of(model, parameters, Provenance(**provenance))
