"""Cross-fitted EM: expected counts in which no token votes for itself.

It is an approximation. `docs/methods.md` states its updates and says what each part is for.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtopics.algorithms.admixture import (
    START_ETA,
    Priors,
    alpha_by_row,
    conclude,
    counts_at,
    random_counts,
    smooth,
)
from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Info, Job, Phase, Runner, add, in_turn
from jaxtopics.algorithms.crossfit.groups import (
    choose_groups,
    choose_vocabularies,
    in_all_words,
    in_groups,
    whole_vocabularies,
    worth_in_groups,
)
from jaxtopics.algorithms.crossfit.schedule import (
    CorpusShape,
    Schedule,
    exploring_width,
    has_stop_words,
    make_schedule,
    suited_groups,
    whole_vectors,
)
from jaxtopics.algorithms.crossfit.state import (
    EXPLORE,
    FINISH,
    PLAIN_FINISH,
    SETTLE,
    DocumentCounts,
    GlobalState,
    PassTotals,
    State,
)
from jaxtopics.algorithms.sweep import Statistics, Visit, sweep
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.kernels import leave_out
from jaxtopics.kernels.expected_priors import certain_counts, expected_tables, match_entropy
from jaxtopics.kernels.maximize import even_out, exposure, limit_alpha, update_prior
from jaxtopics.kernels.merge import merge_matrix, overlap, ranks
from jaxtopics.kernels.rows import TINY, first_rows, matmul, sum_first, sum_last
from jaxtopics.kernels.shared_words import separation, word_sharing
from jaxtopics.layout.batching import padded_rows, with_padded_words
from jaxtopics.layout.blocks import GROUP, Blocks, LengthBucket, Packed, WorkerSlice
from jaxtopics.layout.packing import Layout
from jaxtopics.random import uniform
from jaxtopics.types import InputError, Key, Scalar, Tree, float_type, on_host, pytree, static

START_ALPHA, START_TOTAL = 0.05, 8.0  # under a larger total, many topics stay vague until they die
SAMPLE_GROWTH = 1.2
SETTLED_STRENGTH = 0.1  # what settling leaves of the leave-out weight's excess over 1
FINISH_LEAVE_OUT_WEIGHT, FINISH_SOFTNESS = 2.0, 4.0
SHARED_WORDS = 1.25  # of `word_sharing`; planted topics give up to 1.1
BACKGROUND = 0.5  # its α while exploring, as a share of the mean length
LEAST_BACKGROUND = 0.3, 2.0  # its α afterwards is at least that share of the mean length, or else this much
BROAD_STEPS, BROAD_TOKENS = 14, 2e6  # A larger sample would make their cost grow as K².
GROUPED_STEPS = 3  # updates that infer a document from nothing, before those of an ordinary E-step
EVENING = 0.2  # the power of a topic's smallness by which its likelihoods are raised
CHEAP_COLUMNS = 25e6  # rows × empty columns that cost less to carry than a second compilation


@pytree
class CrossFittedEM[S: GlobalState, T: PassTotals](Algorithm):
    """Explore with surplus topics, join them and settle, then finish with a few softer passes.

    The loop, in `init`, `step` and `advance`, is the same for every model. A model plugs in by overriding:

    - its packing: `pack`, `num_rows` and `starting_rows`;
    - its E-step: `fold_topics`, `word_factors`, `document_prior` and `block_e_step`;
    - its own state, a subclass of `GlobalState`: `start`, `m_step`, `merge`, `after_pass` and `conclude`;
    - its part of the schedule: `model_settings` and `forming_steps`.

    The fields that `Schedule` has are the user's options. `adapt` fills in those that are None.

    Attributes:
        pinned: How many leading topics keep their places when the surplus is joined.
        keeps_width: Leave the joined topics' columns in place, empty, so that nothing compiles twice.
        plain_rows: The model has no array of its own over the words, and its E-step uses `block.narrow`. The counts'
            rows may then be padded, and many topics may go in groups.
        keeps_rare_words: In groups, keep a row for every word, which takes several times the memory.
    """

    priors: Priors
    _: dataclasses.KW_ONLY
    pinned: int = static(default=0)
    keeps_width: bool | None = static(default=None)
    plain_rows: bool = static(default=False)
    keeps_rare_words: bool = static(default=False)
    surplus: float | None = static(default=None)
    explore_steps: int | None = static(default=None)
    overtime: int | None = static(default=None)
    has_background: bool | None = static(default=None)
    inner_steps: int | None = static(default=None)
    progress_tolerance: float | None = static(default=None)
    distinct_share: float | None = static(default=None)
    active_groups: int | None = static(default=None)
    sample_tokens: ArrayLike | None = None
    leave_out_weight: ArrayLike | None = None
    finish_leave_out_weight: ArrayLike | None = None
    finish_softness: ArrayLike | None = None

    objective = "cross-fitted log-likelihood"
    num_folds = 8
    folds_at_once = 2
    tolerance = 1e-5
    entry_cost = 1  # the work of the E-step on a non-zero count, against LDA's
    evens_sizes = False
    forming_steps = 0  # passes that begin the settling, before it may stop
    learning_steps = 0  # M-steps that the model's own state needs, for which a stream settles longer

    @property
    def model_settings(self) -> dict[str, Any]:
        """The fields of the `Schedule` that this model sets whatever the corpus."""
        return {}

    @property
    def options(self) -> dict[str, Any]:
        """The fields of the `Schedule` that are set."""
        return {name: value for name in Schedule._fields if (value := getattr(self, name)) is not None}

    @property
    def settings(self) -> Schedule:
        return Schedule(**self.model_settings | self.options)

    @property
    def phases(self) -> tuple[Phase, ...]:
        explore = Phase(self.settings.explore_steps, overtime=self.settings.overtime)
        forming = [Phase(self.forming_steps)] if self.forming_steps else []
        return explore, *forming, Phase(100, converges=True), Phase(3)

    @property
    def num_kept(self) -> int:
        """The leading topics that keep their places: the pinned ones, and then any background."""
        return self.pinned + self.settings.has_background

    @property
    def width(self) -> int:
        if self.settings.active_groups:
            return math.ceil(self.priors.num_topics * (1 + self.settings.surplus) / GROUP) * GROUP
        return exploring_width(self.priors, self.settings.surplus)

    @property
    def num_surplus(self) -> int:
        """The columns that joining empties."""
        return 0 if self.settings.active_groups else self.width - self.priors.num_topics

    def adapt(self, corpus: Corpus, has_topics: bool = False) -> Self:
        rows = self.entry_cost * corpus.counts.nnz + self.num_folds * self.num_rows(corpus.num_words)
        shape = CorpusShape(len(corpus), corpus.num_words, corpus.num_tokens, has_stop_words(corpus))
        schedule = make_schedule(
            shape,
            self.priors,
            self.options,
            self.model_settings,
            self.pinned,
            has_topics,
            self._has_plain_rows,
        )
        empty = (self.with_defaults(surplus=0) if has_topics else self).num_surplus
        own = replace(self, plain_rows=False) if has_topics else self  # Starting topics are not padded.
        return own.with_defaults(**schedule._asdict(), keeps_width=bool(rows * empty < CHEAP_COLUMNS))

    def pack(self, corpus: Corpus, layout: Layout | None = None) -> Packed:
        data = super().pack(corpus, layout)
        return (
            with_padded_words(data, self.width)
            if layout and layout.shares_programs and self._has_plain_rows
            else data
        )

    def packing_key(self, corpus: Corpus) -> Hashable:
        return self._has_plain_rows and padded_rows(corpus.num_words, self.width)

    def working_share(self) -> tuple[float, float]:
        active = self.active_groups
        active = suited_groups(self.priors) * self._has_plain_rows if active is None else active
        if not active:
            return 1, 1
        return min(1.25 * active * GROUP / self.width, 1), 1 if self.keeps_rare_words else 0.4

    def record(self) -> dict[str, Any]:
        return {
            "schedule": {name: np.asarray(value).tolist() for name, value in self.settings._asdict().items()}
        }

    def init(
        self, key: Key, data: Packed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> State:
        """Give each document a random mixture, and count its words under uniform topics or the given ones."""
        if len(data.folds) < 2:
            raise InputError(
                f"Cross-fitting needs folds, but the data has one. Pack it with num_folds={self.num_folds}."
            )
        if self.settings.active_groups and not (
            self._has_plain_rows and self.priors.exchangeable and topics is None
        ):
            raise InputError(
                "active_groups needs a model that allows it, the same priors for all topics, and no starting topics."
            )
        shared, zeros = run.call(_start, self, key, data.totals, topics)
        if self.settings.active_groups:
            return self._split_broad_topics(key, shared, data, run)
        _, mixtures = run.map_corpus(_random_mixtures, (key, zeros, topics is None), data)
        statistics, states = run.map_corpus(_expect, (self, shared, zeros, data.totals), data, mixtures)
        by_fold, counts = tuple(each.by_word for each in statistics), zeros
        for group in self._groups(data):
            counts = run.call(_exchange, counts, (zeros,) * len(by_fold[group]), by_fold[group])
        return State(replace(shared, counts=counts, steps=on_host(0)), by_fold, states)

    def step(self, key: Key, state: State, data: Packed, *, run: Runner = IN_PLACE) -> tuple[State, Info]:
        shared = self._separated(state.shared, run)

        def update_folds(
            counts: Array, folds: tuple[Any, ...]
        ) -> tuple[Array, list[tuple[Statistics, Tree]]]:
            seen = replace(shared, counts=counts)
            jobs = [Job((self, seen, own, data.totals), *rest) for own, *rest in zip(*folds, strict=True)]
            results = run.map(_expect, jobs)
            return run.call(_exchange, counts, folds[0], tuple(each.by_word for each, _ in results)), results

        groups = [(state.by_fold[own], data.folds[own], state.locals[own]) for own in self._groups(data)]
        counts, results = in_turn(update_folds, shared.counts, groups)
        statistics, states = zip(*chain.from_iterable(results), strict=True)
        by_fold, sums = (
            [each.by_word for each in statistics],
            [(each.objective, each.totals) for each in statistics],
        )
        learned, info = run.call(_end_pass, self, state.shared, counts, sums)
        shared = replace(learned, counts=counts, stage=shared.stage, vocabularies=shared.vocabularies)
        return self.after_pass(state.shared, State(shared, tuple(by_fold), states), data, run), info

    def advance(self, phase: int, state: State, data: Packed, *, run: Runner = IN_PLACE) -> State:
        """Each settling phase begins by joining the surplus. With none to join, a second one just goes on."""
        if phase > SETTLE + bool(self.forming_steps):
            counts = state.shared.counts
            if (vocabularies := state.shared.vocabularies) is not None:  # Its rows differ by group.
                counts = run.call(in_all_words, counts, vocabularies)
            # NumPy is done with one table long before a program for it would have compiled.
            readable = not isinstance(counts, jax.core.Tracer) and counts.is_fully_addressable
            stage = _last_stage(self, np.asarray(counts)) if readable else run.call(_last_stage, self, counts)
            return state._replace(shared=replace(state.shared, stage=stage, steps=on_host(0)))
        if self.settings.active_groups:
            alpha = run.call(_retire_surplus, self, state.shared.counts, state.shared.alpha)
            state = state._replace(shared=replace(state.shared, alpha=alpha))
        elif self.num_surplus:
            overlaps = self.overlaps(state, data, run)
            state = state.joined(*run.call(type(self).merge, self, state.shared, overlaps), run)
        elif phase > SETTLE:
            return state
        return state._replace(shared=replace(state.shared, stage=on_host(SETTLE), steps=on_host(0)))

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Any:
        parameters = run.call(type(self).conclude, self, state.shared)
        if not self.plain_rows or isinstance(parameters.topics, jax.core.Tracer):
            return parameters
        num_words = round(run.fetch(state.shared.row_words).sum(dtype=np.float64))
        if num_words == parameters.topics.shape[1]:
            return parameters
        # The padding is cut off on the host, where another number of words needs no program of its own.
        topics = np.asarray(parameters.topics)[:, :num_words]
        return parameters._replace(topics=jax.device_put(topics / topics.sum(1, keepdims=True)))

    def overlaps(self, state: State, data: Packed, run: Runner) -> tuple[Float[Array, "W W"], ...]:
        """For each fold, the topics' `overlap` in the documents that a pass visits."""
        return run.map_corpus(_document_overlap, (self, state.shared, data.totals), data, state.locals)[0]

    def starting_rows(self, key: Key, topics: Float[Array, "K V"]) -> Float[Array, "W C"]:
        """The user's starting topics, over the rows of this model's counts."""
        return topics

    def start(self, data: Packed, counts: Float[Array, "V K"]) -> S:
        """The first global state. The counts are zeros, or those of starting topics."""
        # A prior that outweighs the tokens of a document, or of a topic, would flatten it for good.
        most = jnp.minimum(data.num_tokens / data.num_documents / 2, START_TOTAL)
        alpha = self.priors.start_alpha(jnp.minimum(START_ALPHA, most / self.width), self.width)
        if self.settings.has_background:
            alpha = alpha.at[self.pinned].set(BACKGROUND * data.num_tokens / data.num_documents)
        eta = self.priors.start_eta(data.tokens_per_entry(self.width))
        return cast(
            S,
            GlobalState(
                counts,
                jnp.ones_like(counts),
                alpha,
                eta,
                jnp.int32(EXPLORE),
                jnp.int32(0),
                data.row_words[: len(counts)],
                None,
            ),
        )

    def fold_topics(self, shared: S, own: Float[Array, "V K"], data: Packed) -> Float[Array, "V K"]:
        """The topics that a fold with the counts `own` sees, unnormalised: momentum · (S − own) + η."""
        # With few documents a topic, one may rest on this fold alone. Then leave out the token, not the fold.
        kept = jnp.minimum(0.65 * (self.priors.num_topics / data.num_documents) ** 2, 1)
        removed = 1 - kept * (1 - 1 / jnp.maximum(sum_last(own)[:, None], 1))
        others, momentum = shared.counts - removed * own, shared.momentum
        if not self.settings.distinct_share:
            momentum = jnp.where(shared.stage >= FINISH, 1, momentum)
        return smooth(
            jnp.where(others > 0, others, 0) * momentum,
            shared.eta * self.softness(shared) * shared.row_words[None, :],
        )

    def softness(self, shared: S) -> Scalar:
        """The factor on η in the topics that a fold sees."""
        return _when_finishing(shared, self.finish_softness, FINISH_SOFTNESS, 1.0)

    def word_factors(self, shared: S, own: Float[Array, "V K"], data: Packed) -> Float[Array, "V K"]:
        """p(word | topic) as a fold sees it. Each slot of a block gathers its word's row."""
        topics = self.fold_topics(shared, own, data)
        factors = 1 / sum_first(topics)
        if self.settings.active_groups or self.evens_sizes:
            # A group has 16 topics whatever its size, and among them the small ones would starve.
            sizes = jnp.maximum(sum_first(shared.counts), 0) + 1
            factors *= (sizes.mean() / sizes) ** jnp.where(shared.stage < FINISH, EVENING, 0)
        return topics * factors[None, :] * (1 / jnp.maximum(shared.row_words, 1))[:, None]

    def document_prior(self, shared: S, documents: Int[Array, " R"]) -> Float[Array, "R K"]:
        """α for each row's document."""
        return alpha_by_row(shared.alpha, documents)

    def removed_tokens(self, shared: S, counts: Float[Array, "R S"]) -> Float[Array, "R S"]:
        """How many of each slot's tokens leave the document."""
        fading = jnp.where(shared.stage == SETTLE, 0.7 ** (shared.steps + 1).astype(counts.dtype), 1)
        strength = SETTLED_STRENGTH + (1 - SETTLED_STRENGTH) * jnp.where(
            shared.stage == PLAIN_FINISH, 0, fading
        )
        weight = 1 + strength * (self.settings.leave_out_weight - 1)
        weight = _when_finishing(shared, self.finish_leave_out_weight, FINISH_LEAVE_OUT_WEIGHT, weight)
        return weight * jnp.minimum(counts, 1)

    def block_e_step(
        self,
        shared: S,
        data: Packed,
        likelihood: Float[Array, "R S K"],
        block: Blocks,
        local: Float[Array, "R K"],
    ) -> Visit:
        """Update a block's documents from their last topic counts, `local`. The totals are `PassTotals`."""
        counts, documents = block.counts, block.documents
        prior, removed = self.document_prior(shared, documents), self.removed_tokens(shared, counts)
        alpha = block.narrow(prior)
        beliefs = leave_out.resume(likelihood, local, alpha)
        lengths, total_alpha = sum_last(local), sum_last(alpha)
        objective = -(counts * jnp.log(beliefs.scale * (lengths + total_alpha)[:, None])).sum()
        for _ in range(self.settings.inner_steps):
            beliefs = leave_out.update(beliefs, likelihood, counts, alpha, documents, removed)
        by_document, shares, scale = beliefs
        first = first_rows(documents).astype(counts.dtype)

        def count_tables() -> tuple[Array, Array]:
            certain = certain_counts(shares * scale[..., None], counts, documents)
            tables = block.widen(expected_tables(by_document, certain, alpha), prior.shape[1])
            return sum_first(first[:, None] * tables), (first * exposure(lengths, sum_last(prior))).sum()

        learned = nothing = jnp.zeros_like(local[0], shape=prior.shape[1]), jnp.zeros_like(objective)
        if self.priors.alpha is None:
            learned = jax.lax.cond(self.teaches_alpha(shared, data, documents), count_tables, lambda: nothing)
        totals = PassTotals(counts.sum(), first.sum(), *learned)
        return Visit(shares * (counts * scale)[..., None], objective, totals, by_document)

    def infer_afresh(
        self, shared: S, steps: Any, likelihood: Float[Array, "R S K"], block: Blocks
    ) -> Float[Array, "R K"]:
        """The topic counts of a block's documents, after so many updates from nothing."""
        alpha = block.narrow(self.document_prior(shared, block.documents))
        return leave_out.fold_in(likelihood, block.counts, alpha, block.documents, steps)

    def e_step_afresh(
        self,
        shared: S,
        data: Packed,
        steps: Any,
        likelihood: Float[Array, "R S K"],
        block: Blocks,
        _: None = None,
    ) -> Visit:
        """`block_e_step` for documents that keep no counts."""
        local = self.infer_afresh(shared, steps, likelihood, block)
        return self.block_e_step(shared, data, likelihood, block, local)._replace(local=None)

    def teaches_alpha(self, shared: S, data: Packed, documents: Int[Array, " R"]) -> Bool[Array, ""]:
        """Whether a block is in the sample that α is learned from."""
        visited = data.num_documents * self.sampled_share(shared, data)
        stride = jnp.maximum(visited / (1000 + 20 * self.priors.num_topics), 1)
        due = (stride > 4) | (shared.steps % 2 == 0)  # A large sample is taken every other pass.
        return due & (documents[0] % stride.astype(jnp.int32) == 0) & (self.priors.alpha is None)

    def sampled_share(self, shared: S, data: Packed) -> Scalar:
        """How much of the corpus a pass visits. Topics form on a sample, which then grows to the whole."""
        first = self.settings.sample_tokens * self.width / data.num_tokens
        growth = jnp.where(shared.stage == SETTLE, SAMPLE_GROWTH ** shared.steps.astype(first.dtype), 1)
        return jnp.where(shared.stage >= FINISH, 1, jnp.minimum(first * growth, 1))

    def m_step(self, before: S, counts: Float[Array, "V K"], totals: T) -> S:
        """The global state after a pass that began at `before` and ended with these counts."""
        counts = jnp.maximum(counts, 0)  # A running total can round below zero.
        growth = jnp.clip((counts + 0.1) / (jnp.maximum(before.counts, 0) + 0.1), 1 / 3, 3)
        return replace(
            before,
            counts=counts,
            momentum=jnp.where(before.steps > 0, jnp.sqrt(growth), 1),
            alpha=self.next_alpha(before, counts, totals) if self.priors.alpha is None else before.alpha,
            eta=self.next_eta(before, counts) if self.priors.eta is None else before.eta,
            steps=before.steps + 1,
        )

    def next_alpha(self, before: S, counts: Float[Array, "V K"], totals: T) -> Float[Array, " K"]:
        """One α for all the topics while exploring, and one for each while settling. An empty column keeps 0."""
        alpha, settling = before.alpha, before.stage == SETTLE
        alive, length = (alpha > 0).astype(alpha.dtype), totals.tokens / (totals.documents + TINY)
        mean = totals.tables.sum() / alive.sum()
        tables = jnp.where(
            settling, even_out(mean if self.priors.symmetric_alpha else totals.tables, mean), mean
        )
        learning = (settling | ((before.stage == EXPLORE) & (before.steps >= 4))) & (totals.exposure > 0)
        learned = limit_alpha(
            alive * update_prior(tables, totals.exposure), counts, length, before.row_words.sum()
        )
        # Short documents look mixed while the topics are vague, and a large α would keep them vague.
        ceiling = jnp.maximum(0.9 * alpha, totals.tokens / (3 * totals.documents * len(alpha) + TINY))
        if self.settings.has_background:
            learning &= settling | (np.arange(len(alpha)) != self.pinned)
        alpha = jnp.where(learning, jnp.where(settling, learned, jnp.minimum(learned, ceiling)), alpha)
        if self.settings.has_background:  # In short documents its α would sink, and the stop words spread.
            share, enough = LEAST_BACKGROUND
            alpha = alpha.at[self.pinned].max(jnp.minimum(share * length, enough))
        return alpha

    def next_eta(self, before: S, counts: Float[Array, "V K"]) -> Scalar:
        return jnp.where(
            before.stage == SETTLE, match_entropy(counts, before.eta, before.row_words), before.eta
        )

    def score(self, before: S, objective: Scalar, totals: T) -> Scalar:
        """A pass's objective per token, from the sum over its blocks."""
        return objective / (totals.tokens + TINY)

    def after_pass(self, before: S, state: State, data: Packed, run: Runner) -> State:
        """A place for work that needs the documents again, such as testing whether a topic is needed."""
        return state

    def merge(self, shared: S, overlaps: Sequence[Float[Array, "W W"]]) -> tuple[Float[Array, "W K"], S]:
        """The matrix that joins the surplus topics, and what the folds then see."""
        num_topics = self.priors.num_topics
        matrix = merge_matrix(overlap(shared.counts), add(overlaps), num_topics, self.num_kept)
        alpha = matmul(shared.alpha, matrix) if self.priors.alpha is None else shared.alpha[:num_topics]
        columns = self.width if self.keeps_width else whole_vectors(num_topics)
        empty = 0, columns - num_topics  # A topic with α = 0 gets no token.
        matrix, alpha = jnp.pad(matrix, ((0, 0), empty)), jnp.pad(self.priors.tie(alpha), empty)
        counts = matmul(shared.counts, matrix)
        return matrix, replace(shared, counts=counts, momentum=jnp.ones_like(counts), alpha=alpha)

    def conclude(self, shared: S) -> Any:
        """The model's parameters."""
        counts, columns = shared.counts, self.final_columns(shared)
        if shared.vocabularies is not None:
            counts = in_all_words(counts, shared.vocabularies)
        return conclude(counts[:, columns], shared.alpha[..., columns], shared.eta)

    def final_columns(self, shared: S) -> slice | Int[Array, " K"]:
        """Where the K topics are. In groups, the retired ones lie among them."""
        if shared.vocabularies is None:
            return slice(self.priors.num_topics)
        return jnp.nonzero(shared.alpha, size=self.priors.num_topics)[0]

    @property
    def _has_plain_rows(self) -> bool:
        return self.plain_rows and np.ndim(self.priors.eta) == 0  # type: ignore[arg-type]

    def _split_broad_topics(self, key: Key, shared: Any, data: Packed, run: Runner) -> State:
        """The state with each broad topic as a group. Its `locals` are the documents' groups."""
        priors = Priors(self.width // GROUP, START_ALPHA, START_ETA)
        sample = min(Schedule().sample_tokens, BROAD_TOKENS / priors.num_topics)
        coarse = _BroadEM(
            priors, surplus=0, has_background=self.settings.has_background, sample_tokens=sample
        )
        state, traced = coarse.init(key, data, run=run), isinstance(shared.alpha, jax.core.Tracer)

        def step(state: State, _: Any = None) -> tuple[State, Info]:
            return coarse.step(key, state, data, run=run)

        if traced:
            state, _ = jax.lax.scan(step, state, length=BROAD_STEPS)
        for _ in range(0 if traced else BROAD_STEPS):
            state, _ = step(state)
        # A finishing pass counts the documents that the sample left out.
        broad = step(state._replace(shared=replace(state.shared, stage=on_host(FINISH))))[0].shared
        counts, row_words = broad.counts, broad.row_words
        if traced or self.keeps_rare_words:
            vocabularies = run.call(whole_vocabularies, counts)
        else:
            counts, row_words = run.fetch((counts, row_words))
            vocabularies, counts, row_words = jax.device_put(
                choose_vocabularies(counts, int(row_words.sum()))
            )
        counts, momentum, own, factors = run.call(_split, key, counts, broad, on_host(len(data.folds)))
        shared = replace(
            shared, counts=counts, momentum=momentum, row_words=row_words, vocabularies=vocabularies
        )
        groups = run.map_corpus(choose_groups, (self, factors), data)[1]
        return State(replace(shared, steps=on_host(0)), (own,) * len(data.folds), groups)

    def _separated(self, shared: S, run: Runner) -> S:
        """While finishing, the factor that parts shared words takes the place of the momentum."""
        if not self.settings.distinct_share:
            return shared
        finishing = shared.stage >= FINISH
        if isinstance(finishing, jax.core.Tracer):
            factor = jax.lax.cond(finishing, lambda: _separation(self, shared), lambda: shared.momentum)
            return replace(shared, momentum=factor)
        return replace(shared, momentum=run.call(_separation, self, shared)) if finishing else shared

    def _groups(self, data: Packed) -> list[slice]:
        """The folds that are updated side by side, whatever the hardware."""
        return [
            slice(first, first + self.folds_at_once)
            for first in range(0, len(data.folds), self.folds_at_once)
        ]


@pytree
class _BroadEM(CrossFittedEM):
    evens_sizes = True


def _start(em: CrossFittedEM, key: Key, data: Packed, topics: Array | None) -> tuple[GlobalState, Array]:
    zeros = jnp.zeros((1 if em.settings.active_groups else data.num_words, em.width), float_type())
    if topics is None:
        return em.start(data, zeros), zeros
    if len(topics := em.starting_rows(key, topics)) != em.width:
        raise InputError(
            "Starting topics leave no room for surplus ones. Build the algorithm with surplus=0."
        )
    return em.start(data, counts_at(topics, data.word_counts)), zeros


def _expect(
    inputs: tuple[CrossFittedEM, GlobalState, Array, Packed], worker_slice: WorkerSlice, local: Tree
) -> tuple[Statistics, Tree]:
    em, shared, own, data = inputs
    sample = tuple(bucket.leading(em.sampled_share(shared, data)) for bucket in worker_slice)
    e_step, factors = partial(em.block_e_step, shared, data), em.word_factors(shared, own, data)
    if shared.vocabularies is None:
        return sweep(e_step, factors, sample, local)
    e_step = partial(em.e_step_afresh, shared, data, GROUPED_STEPS)
    return sweep(e_step, factors, in_groups(sample, local, shared.vocabularies.rows), None)[0], local


def _split(key: Key, counts: Float[Array, "M G"], broad: GlobalState, num_folds: Array) -> tuple[Array, ...]:
    """The counts in groups, their momentum, a fold's share of them, and the broad topics."""
    counts = random_counts(key, counts.ravel(), GROUP).reshape(len(counts), -1)
    factors = broad.counts + broad.eta * broad.row_words[:, None]
    own = counts / num_folds.astype(counts.dtype)
    return counts, jnp.ones_like(counts), own, factors / sum_first(factors)[None, :]


def _retire_surplus(em: CrossFittedEM, counts: Float[Array, "M W"], alpha: Float[Array, " W"]) -> Array:
    """A topic with α = 0 gets no token, so the next pass hands its own to the others."""
    return jnp.where(ranks(worth_in_groups(counts), em.num_kept) < em.priors.num_topics, alpha, 0)


def _end_pass(
    em: CrossFittedEM, before: Any, counts: Array, sums: list[tuple[Scalar, PassTotals]]
) -> tuple[Any, Info]:
    """The caller has the counts, so returning them would only copy the table."""
    objective, totals = add(sums)
    return replace(em.m_step(before, counts, totals), counts=None, vocabularies=None), Info(
        em.score(before, objective, totals)
    )


def _last_stage(em: CrossFittedEM, counts: Any) -> Any:
    """Softer passes make up for a prior that treats all words alike. Where it fits, they would only blur."""
    if em.settings.has_background:  # Its words are in every topic, and say nothing of the rest.
        counts = counts * (2 * counts[:, em.pinned] < counts.sum(1)).astype(counts.dtype)[:, None]
    return PLAIN_FINISH - (word_sharing(counts) > SHARED_WORDS).astype(np.int32)


def _separation(em: CrossFittedEM, shared: GlobalState) -> Float[Array, "V K"]:
    factor = separation(jnp.maximum(shared.counts, 0), em.settings.distinct_share)
    return jnp.where(shared.stage == FINISH, factor, 1)


def _when_finishing(
    shared: GlobalState, given: ArrayLike | None, soft: float, otherwise: ArrayLike
) -> Scalar:
    if given is None:
        return jnp.where(shared.stage == FINISH, soft, otherwise)
    return jnp.where(shared.stage >= FINISH, given, otherwise)


def _exchange(counts: Array, old: tuple[Array, ...], new: tuple[Array, ...]) -> Float[Array, "V K"]:
    return counts + (add(new) - add(old))


def _random_mixtures(
    inputs: tuple[Key, Array, Array], worker_slice: WorkerSlice, _: None
) -> tuple[None, DocumentCounts]:
    """Exponential weights on each document's tokens. They depend on its row in the corpus alone."""
    key, table, random = inputs

    def draw(document: Array) -> Array:
        return -jnp.log(uniform(key, table.shape[1:], stream=jnp.maximum(document, 0)))

    def mixtures(blocks: Blocks) -> Array:
        weights = jnp.where(random, jax.vmap(jax.vmap(draw))(blocks.documents), 1)
        same = blocks.documents[:, :, None] == blocks.documents[:, None, :]
        lengths = jnp.where(same, blocks.counts.sum(2)[:, None, :], 0).sum(2, keepdims=True)
        return weights * (lengths / table.shape[1])

    return None, tuple(mixtures(bucket.blocks) for bucket in worker_slice)


def _document_overlap(
    inputs: tuple[CrossFittedEM, GlobalState, Packed], worker_slice: WorkerSlice, local: DocumentCounts
) -> tuple[Float[Array, "W W"], None]:
    em, shared, data = inputs

    def of(bucket: LengthBucket, counts: Array) -> Array:
        used = bucket.leading(em.sampled_share(shared, data)).used
        visited = jnp.arange(len(counts), dtype=jnp.int32)[:, None] < (len(counts) if used is None else used)
        first = first_rows(bucket.blocks.documents) & visited
        return overlap(jnp.where(first[..., None], counts, 0).reshape(-1, counts.shape[-1]))

    return add([of(*each) for each in zip(worker_slice, local, strict=True)]), None
