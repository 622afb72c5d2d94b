"""The Ailment Topic Aspect Model of Paul and Dredze."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int
from scipy import sparse

from jaxtopics.algorithms import Algorithm, Priors
from jaxtopics.checks import as_prior, check_count, check_shape
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.fitting.model import Model, check_priors
from jaxtopics.io.as_corpus import as_corpus
from jaxtopics.io.phrase_lists import Phrase, as_phrases, has_several_words
from jaxtopics.kernels.rows import EXACT, over_topics
from jaxtopics.layout.blocks import Blocks
from jaxtopics.limits import check_topic_matrix
from jaxtopics.metadata.cells import as_list, is_missing, listed
from jaxtopics.models.atam import kernels as ailments
from jaxtopics.models.atam.aspects import NUM_ASPECTS, Pattern, find_patterns, mark
from jaxtopics.models.atam.em import AilmentEM, AilmentParameters
from jaxtopics.models.atam.gibbs import AilmentGibbs
from jaxtopics.models.atam.kernels import Evidence, Messages
from jaxtopics.random import count_tokens, document_lengths, host_generator, sample_assignments, sample_words
from jaxtopics.random.corpora import choose
from jaxtopics.types import InputError, Key, float_type, for_training, pytree, static

_ALGORITHM_FIELDS = "num_ailments", "patterns", "alpha", "gamma", "foreground", "weight_prior"


class SampledMessages(NamedTuple):
    """A corpus and the truth behind it. Message d is words[offsets[d] : offsets[d + 1]]."""

    counts: sparse.csr_array
    ailments: Int[np.ndarray, " D"]
    switches: Float[np.ndarray, " D"]  # π
    words: Int[np.ndarray, " T"]
    aspects: Int[np.ndarray, " T"]  # 0 general, 1 symptom, 2 treatment
    sources: Int[np.ndarray, " T"]  # topic k, or K + a for ailment a, or K + A for the background
    offsets: Int[np.ndarray, " D+1"]


@pytree
class ATAM(Model):
    """Each message has one ailment a, a switch π ~ Beta(γ0, γ1) and topic proportions θ ~ Dir(α_a).

    A word with the aspect y (general, symptom or treatment) comes with probability 1 − λ from the background
    for y. Otherwise it comes with probability π from the ailment's words for y, and else from a topic z ~ θ.

    Args:
        num_ailments: A.
        num_topics: K, for what the messages say besides.
        symptoms: Phrases, or a file with one a line. For counts without a vocabulary, numbers of columns.
        treatments: Likewise.
        references: Texts that give the first ailments their prior words: a list, or a dict from names.
        reference_weight: The prior tokens of each reference, as a share of the corpus's tokens over A.
        alpha: A number, (K,) or (A, K). If None, each ailment's is learned.
        eta: The prior of every distribution over words, a number. Learned if None.
        gamma: (γ0, γ1). γ0 = 0 turns the ailments' words off. Learned if None.
        foreground: λ, above 0 and at most 1. Learned if None.
        weight_prior: The Dirichlet prior of the ailments' weights, a number or (A,).
    """

    num_ailments: int = static()
    num_topics: int = static()
    _: dataclasses.KW_ONLY
    symptoms: Any = static(default=(), repr=False)
    treatments: Any = static(default=(), repr=False)
    references: Any = static(default=(), repr=False)  # kept as pairs of a name and a text
    reference_weight: float = static(default=0.05)
    alpha: Float[ArrayLike, "*#A #K"] | None = None
    eta: ArrayLike | None = None
    gamma: Any = None
    foreground: ArrayLike | None = None
    weight_prior: ArrayLike = 1.0
    # `bind` fills these in. With its patterns, a saved model marks texts as the fit did.
    patterns: tuple[Pattern, ...] = static(default=(), repr=False)
    absent_phrases: tuple[Phrase, ...] = static(default=(), repr=False)
    reference_counts: Float[ArrayLike, "references 3V"] | None = for_training()

    Parameters = AilmentParameters

    def __post_init__(self) -> None:
        check_count("num_ailments", self.num_ailments)
        check_count("num_topics", self.num_topics)
        check_priors(self, learned=("eta",))
        for name in ("alpha", "gamma", "foreground"):
            vars(self)[name] = as_prior(name, getattr(self, name), allow_zero=name == "gamma")
        vars(self).update(
            weight_prior=as_prior("weight_prior", self.weight_prior, required=True),
            symptoms=as_phrases("symptoms", self.symptoms),
            treatments=as_phrases("treatments", self.treatments),
            references=_as_references(self.references, self.num_ailments),
            patterns=tuple(map(tuple, self.patterns)),
            absent_phrases=tuple(self.absent_phrases),
        )
        check_shape("alpha", self.alpha, self.num_ailments, self.num_topics, "ailments by topics")
        _expect("gamma", self.gamma, [(2,)], "two numbers, the second positive", lambda gamma: gamma[1] > 0)
        _expect("foreground", self.foreground, [()], "a number up to 1", lambda share: share <= 1)
        _expect("weight_prior", self.weight_prior, [(), (self.num_ailments,)], "a number, or one an ailment")
        weight = as_prior("reference_weight", self.reference_weight, required=True)
        _expect("reference_weight", weight, [()], "a number")

    @property
    def keep_order(self) -> bool:  # type: ignore[override]
        return any(map(has_several_words, self.symptoms + self.treatments))

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        shared = Priors(self.num_topics, 1.0, self.eta)  # this α is a stand-in for the ailments' own
        own = {name: vars(self)[name] for name in _ALGORITHM_FIELDS}
        own["references"] = self.reference_counts
        return {"crossfit": partial(AilmentEM, shared, **own), "gibbs": partial(AilmentGibbs, shared, **own)}

    def bind(self, corpus: Corpus) -> ATAM:
        check_topic_matrix(NUM_ASPECTS * (self.num_topics + self.num_ailments + 1), corpus.num_words)
        patterns, absent = find_patterns(self.symptoms, self.treatments, corpus)
        for name, phrases in (("symptoms", self.symptoms), ("treatments", self.treatments)):
            if phrases and set(phrases) <= set(absent):
                warnings.warn(f"None of the {name} is in the vocabulary: {listed(phrases)}.", stacklevel=3)
        prior = self._count_references(corpus, patterns) if self.references else None
        return dataclasses.replace(self, patterns=patterns, absent_phrases=absent, reference_counts=prior)

    def table(self, parameters: AilmentParameters) -> Float[Array, "3V 2W"]:
        """For each column of a marked corpus and each source, p(word | aspect) and then p(word)."""
        sources = _sources(parameters)
        marginal = jnp.einsum("y,wyv->wv", parameters.aspect_shares, sources, precision=EXACT)
        both = jnp.concatenate([sources, jnp.broadcast_to(marginal[:, None, :], sources.shape)])
        return both.reshape(len(both), -1).T

    def infer(  # type: ignore[override]
        self,
        parameters: AilmentParameters,
        rows: Float[Array, "R S 2W"],
        block: Blocks,
        inputs: Messages | None,
    ) -> Messages:
        """Messages that are already known, given as `inputs`, stay as they are."""
        if inputs is not None:
            return inputs
        evidence = Evidence.of(jnp.split(rows, 2, -1)[0], self.num_topics, block.counts, block.documents)
        return ailments.infer(parameters.mixing, evidence)

    def log_predictive(  # type: ignore[override]
        self, parameters: AilmentParameters, rows: Float[Array, "R S 2W"], block: Blocks, messages: Messages
    ) -> Float[Array, "R S"]:
        """The word's aspect is summed out, so that this is a distribution over the V words, as LDA's is."""
        weights = parameters.mixing.weigh_sources(
            messages.proportions, messages.ailments, messages.switch[:, None]
        )
        return jnp.log(over_topics(jnp.split(rows, 2, -1)[1], weights))

    def sample(
        self, key: Key, parameters: AilmentParameters, num_documents: int, length: ArrayLike
    ) -> SampledMessages:
        """Aspects, which the model takes as observed, are drawn in the shares that `parameters` has."""
        lengths, rng = document_lengths(length, num_documents), host_generator(key)
        owners = np.repeat(np.arange(num_documents), lengths)
        for_topics, for_words = map(jnp.asarray, rng.integers(2**32, size=(2, 2), dtype=np.uint32))
        chosen = choose(rng, parameters.weights, num_documents)
        aspects = choose(rng, parameters.aspect_shares, len(owners))
        gamma = np.asarray(parameters.gamma)
        switches = rng.beta(gamma[0], gamma[1], num_documents) if gamma[0] > 0 else np.zeros(num_documents)
        sources = sample_assignments(for_topics, np.asarray(parameters.alpha)[chosen], lengths)
        ailing, foreground = rng.random((2, len(owners)))
        sources = np.where(ailing < switches[owners], self.num_topics + chosen[owners], sources)
        sources[foreground >= float(parameters.foreground)] = self.num_topics + self.num_ailments
        rows = np.asarray(_sources(parameters)).reshape(-1, parameters.topics.shape[1])
        used, which = np.unique(NUM_ASPECTS * sources + aspects, return_inverse=True)
        words = sample_words(for_words, rows[used], which) if len(used) else which
        counts, offsets = count_tokens(words, lengths, rows.shape[1]), np.concatenate([[0], lengths.cumsum()])
        return SampledMessages(counts, chosen, switches, words, aspects, sources, offsets)

    def _count_references(self, corpus: Corpus, patterns: tuple[Pattern, ...]) -> Float[np.ndarray, "R 3V"]:
        names, texts = zip(*self.references, strict=True)
        encoded = as_corpus(
            list(texts),
            vocabulary=corpus.vocabulary,
            tokenizer=corpus.tokenizer,
            num_words=corpus.num_words,
            keep_order=True,
        )
        if empty := [name for name, length in zip(names, encoded.lengths, strict=True) if not length]:
            raise InputError(
                f"The reference for {listed(empty)} has no word of the messages' vocabulary. "
                "Describe it in their words, or leave it out."
            )
        tokens = self.reference_weight * corpus.num_tokens / self.num_ailments
        return (mark(encoded, patterns).toarray() * (tokens / encoded.lengths[:, None])).astype(float_type())


def _sources(parameters: AilmentParameters) -> Float[Array, "W 3 V"]:
    """Each source's distribution over the words, for each aspect."""
    topics = jnp.repeat(parameters.topics[:, None, :], NUM_ASPECTS, 1)
    return jnp.concatenate([topics, parameters.ailments, parameters.background[None]])


def _as_references(value: Any, num_ailments: int) -> tuple[tuple[str, str], ...]:
    if value is None:
        return ()
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise InputError(
            f"references is {value!r:.60}; expected a list of texts, or a dict from names to texts."
        )
    items = list(value.items()) if isinstance(value, Mapping) else as_list(value)
    pairs = []
    for number, item in enumerate(items):
        name, text = (
            item if isinstance(item, list | tuple) and len(item) == 2 else (f"ailment_{number}", item)
        )
        if not isinstance(text, str) and not is_missing(text):
            raise InputError(f"The reference for {name!r:.40} is {text!r:.60}; expected one text.")
        pairs.append((str(name), text if isinstance(text, str) else ""))
    if len(pairs) > num_ailments:
        raise InputError(
            f"There are {len(pairs)} references for {num_ailments} ailments. Raise num_ailments."
        )
    return tuple(pairs)


def _expect(
    name: str,
    value: Any,
    shapes: list[tuple[int, ...]],
    wanted: str,
    holds: Callable[[Any], Any] = lambda _: True,
) -> None:
    """Traced values are checked for their shape alone."""
    if value is not None and (
        np.shape(value) not in shapes or (isinstance(value, np.ndarray) and not holds(value))
    ):
        raise InputError(f"{name} is {value!s:.60}; expected {wanted}.")
