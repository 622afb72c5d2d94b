"""Cross-fitted EM, the default method: expected counts in which no token votes for itself.

It is an approximation. `docs/methods.md` states its updates and says what each part is for.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms.admixture import Admixture, Priors, alpha_by_row, conclude, counts_at, smooth
from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Info, Job, Phase, Runner, add
from jaxtopics.algorithms.crossfit_settings import Settings, suited_settings, whole_vectors
from jaxtopics.algorithms.sweep import Statistics, Visit, sweep
from jaxtopics.data.blocks import Blocks, Packed, Shard, Tier
from jaxtopics.data.corpus import Corpus
from jaxtopics.kernels import leave_out
from jaxtopics.kernels.expected_priors import certain_counts, expected_tables, match_entropy
from jaxtopics.kernels.maximize import even_out, exposure, limit_alpha, update_prior
from jaxtopics.kernels.merge import merge_matrix, overlap
from jaxtopics.kernels.rows import EXACT, TINY, first_rows, sum_first, sum_last
from jaxtopics.kernels.shared_words import separation, word_sharing
from jaxtopics.random import uniform
from jaxtopics.types import InputError, Key, Scalar, Tree, on_host, pytree, static

# The last phase is a plain one where the topics share no more words than their prior expects.
EXPLORE, SETTLE, FINISH, PLAIN_FINISH = range(4)
Local = tuple[Float[Array, "B R K"], ...]  # for each tier, the topic counts of each row's document

START_ALPHA, START_TOTAL = 0.05, 8.0  # under a larger total, many topics stay vague until they die
SAMPLE_GROWTH = 1.2
SETTLED_STRENGTH = 0.1  # what is left of the push
FINISH_PUSH, FINISH_SOFTNESS = 2.0, 4.0
SHARED_WORDS = 1.25  # of `word_sharing`; planted topics give up to 1.1
BACKGROUND = 0.5  # its α while exploring, as a share of the mean length
LEAST_BACKGROUND = 0.3, 2.0  # its α afterwards is at least that share of the mean length, or else this much


class Common(NamedTuple):
    """What every fold sees."""

    total: Float[Array, "V K"]  # S, the sum of the folds' counts
    boost: Float[Array, "V K"]  # a factor on the counts: the momentum or, while finishing, the separation
    alpha: Float[Array, "*D K"]
    eta: Float[Array, "*#K #V"]
    phase: Int[Array, ""]
    steps: Int[Array, ""]  # in this phase
    extra: Tree = None  # what a subclass learns besides topics and priors


class State(NamedTuple):
    common: Common
    by_fold: tuple[Float[Array, "V K"], ...]  # S_f
    locals: tuple[tuple[Local, ...], ...]  # by fold and shard


class Totals(NamedTuple):
    tokens: Scalar
    documents: Scalar
    tables: Float[Array, " K"]  # this and the exposure come from a sample of the documents
    exposure: Scalar
    extra: Tree = None  # what a subclass learns that from


@pytree
class CrossFittedEM(Algorithm):
    """Explore with surplus topics, join them and settle, then finish with a few softer passes.

    `adapt` fills in the fields of `Settings` that are None, and leaves any that is given.

    Attributes:
        surplus: Extra topics to explore with, as a share of K.
        keeps_width: Leave the joined topics' columns in place, empty, so that nothing compiles twice.
        has_background: Keep one topic that every document uses, for stop words to gather in. Left to
            themselves they settle in all the topics.
        pinned: How many leading topics keep their places when the surplus is joined.
        inner_steps: Updates of a block's documents in each visit.
        push: How many times a token is taken out of its document while exploring. While settling it falls
            towards 1, where the priors come out unbiased.
        finish_push: The same while finishing. Unset, it is 2 if the topics share their words, as those of real
            text do, and otherwise stays as it was.
        finish_softness: The factor on η in the topics that the finishing passes see. Unset, it is 4 or 1, likewise.
        sample_tokens: The tokens for each topic that exploring needs. A larger corpus is sampled at first.
        overtime: Further exploring passes, taken while the objective still climbs fast.
        distinct_share: Of all the topics' top ten words. Finishing parts the topics until it is reached.
    """

    priors: Priors
    surplus: float | None = static(default=None)
    explore_steps: int | None = static(default=None)
    keeps_width: bool | None = static(default=None)
    has_background: bool | None = static(default=None)
    pinned: int = static(default=0)
    inner_steps: int = static(default=3)
    progress_tolerance: float | None = static(default=None)
    push: ArrayLike = 1.6
    finish_push: ArrayLike | None = None
    finish_softness: ArrayLike | None = None
    sample_tokens: ArrayLike | None = None
    overtime: int | None = static(default=None, kw_only=True)
    distinct_share: float | None = static(default=None, kw_only=True)

    objective = "cross-fitted log-likelihood"
    num_folds = 8
    folds_at_once = 2
    tolerance = 1e-5
    visit_cost = 1  # against LDA's, for the settings that weigh a pass against compiling

    @property
    def settings(self) -> Settings:
        given = {name: getattr(self, name) for name in Settings._fields}
        return Settings(**{name: value for name, value in given.items() if value is not None})

    @property
    def phases(self) -> tuple[Phase, ...]:
        settings = self.settings
        return (
            Phase(settings.explore_steps, overtime=settings.overtime),
            Phase(100, converges=True),
            Phase(3),
        )

    @property
    def num_kept(self) -> int:
        """The leading topics that keep their places: the pinned ones, and then any background."""
        return self.pinned + self.settings.has_background

    @property
    def width(self) -> int:
        num_topics, surplus = self.priors.num_topics, self.settings.surplus
        if not (surplus and self.priors.exchangeable):
            return num_topics
        wanted = num_topics + max(num_topics * surplus, 1)
        unit = 16 if wanted > 64 else 4 if wanted > 8 else 1  # a CPU is quicker on whole vectors
        return whole_vectors(max(round(wanted / unit) * unit, num_topics + 1))

    def adapt(self, corpus: Corpus, has_topics: bool = False) -> Self:
        """The fields that are unset follow the size of the corpus. Starting topics need no exploring."""
        suited = Settings(surplus=0, explore_steps=0) if has_topics else suited_settings(self, corpus)
        return self.with_defaults(**suited._asdict())

    def init(
        self, key: Key, data: Packed, topics: Float[Array, "K V"] | None = None, *, run: Runner = IN_PLACE
    ) -> State:
        """Give each document a random mixture, and count its words under uniform topics or the given ones."""
        if len(data.folds) < 2:
            raise InputError(
                f"Cross-fitting needs folds, but the data has one. Pack it with num_folds={self.num_folds}."
            )
        if topics is not None and self.width != len(topics):
            raise InputError(
                "Starting topics leave no room for surplus ones. Build the algorithm with surplus=0."
            )
        common, zeros = run.call(type(self).start, self, data.totals, topics)
        mixtures = run.map(_random_mixtures, [Job((key, zeros, topics is None), fold) for fold in data.folds])
        shared = self, common, zeros, data.totals
        jobs = [Job(shared, fold, local) for fold, (_, local) in zip(data.folds, mixtures, strict=True)]
        statistics, states = zip(*run.map(_expect, jobs), strict=True)
        by_fold, total = tuple(each.by_word for each in statistics), zeros
        for group in self._groups(data):
            total = run.call(_exchange, total, (zeros,) * len(by_fold[group]), by_fold[group])
        return State(common._replace(total=total), by_fold, states)

    def step(self, key: Key, state: State, data: Packed, *, run: Runner = IN_PLACE) -> tuple[State, Info]:
        by_fold: list[Array] = []
        common, states, sums = self._separated(state.common, run), [], []
        for group in self._groups(data):
            parts = zip(state.by_fold[group], data.folds[group], state.locals[group], strict=True)
            results = run.map(_expect, [Job((self, common, own, data.totals), *rest) for own, *rest in parts])
            new = tuple(statistics.by_word for statistics, _ in results)
            common = common._replace(total=run.call(_exchange, common.total, state.by_fold[group], new))
            by_fold += new
            states += [local for _, local in results]
            sums += [(statistics.objective, statistics.totals) for statistics, _ in results]
        boost, alpha, eta, steps, info = run.call(type(self).end_pass, self, state.common, common.total, sums)
        common = common._replace(boost=boost, alpha=alpha, eta=eta, steps=steps)
        if common.extra is not None:
            common = common._replace(extra=run.call(type(self).learn, self, state.common, sums))
        return State(common, tuple(by_fold), tuple(states)), info

    def advance(self, phase: int, state: State, data: Packed, *, run: Runner = IN_PLACE) -> State:
        if phase == SETTLE and self.width > self.priors.num_topics:
            matrix, common = run.call(type(self).merge, self, state.common, self.overlaps(state, data, run))
            state = joined(state, matrix, common, run)
        common = state.common._replace(phase=on_host(phase), steps=on_host(0))
        if phase == FINISH:
            # NumPy is done with one table long before a program for it would have compiled.
            readable = not isinstance(common.total, jax.core.Tracer) and common.total.is_fully_addressable
            last = (
                _last_phase(self, np.asarray(common.total))
                if readable
                else run.call(_last_phase, self, common.total)
            )
            common = common._replace(phase=last)
        return state._replace(common=common)

    def overlaps(self, state: State, data: Packed, run: Runner) -> list[Float[Array, "W W"]]:
        """For each fold, the topics' `overlap` in the documents that a pass visits."""
        shared = self, state.common, data.totals
        jobs = [Job(shared, fold, local) for fold, local in zip(data.folds, state.locals, strict=True)]
        return [each for each, _ in run.map(_document_overlap, jobs)]

    def result(self, state: State, *, run: Runner = IN_PLACE) -> Admixture:
        return run.call(type(self).conclude, self, state.common)

    def conclude(self, common: Common) -> Admixture:
        num_topics = self.priors.num_topics
        return conclude(common.total[:, :num_topics], common.alpha[..., :num_topics], common.eta)

    def start(self, data: Packed, topics: Float[Array, "K V"] | None) -> tuple[Common, Float[Array, "V K"]]:
        # A prior that outweighs the tokens of a document, or of a topic, would flatten it for good.
        alpha = jnp.minimum(
            START_ALPHA, jnp.minimum(data.num_tokens / data.num_documents / 2, START_TOTAL) / self.width
        )
        alpha, eta = (
            self.priors.start_alpha(alpha, self.width),
            self.priors.start_eta(data.tokens_per_entry(self.width)),
        )
        if self.settings.has_background:
            alpha = alpha.at[self.pinned].set(BACKGROUND * data.num_tokens / data.num_documents)
        zeros = jnp.zeros((data.num_words, self.width), eta.dtype)
        total = zeros if topics is None else counts_at(topics, data.word_counts)
        return Common(total, zeros + 1, alpha, eta, jnp.int32(EXPLORE), jnp.int32(0)), zeros

    def smoothed(self, common: Common, own: Float[Array, "V K"], data: Packed) -> Float[Array, "V K"]:
        """The topics that a fold sees, unnormalised: the other folds' counts, with momentum, plus η."""
        # With few documents a topic, one may rest on this fold alone. Then leave out the token, not the fold.
        kept = jnp.minimum(0.65 * (self.priors.num_topics / data.num_documents) ** 2, 1)
        removed = 1 - kept * (1 - 1 / jnp.maximum(sum_last(own)[:, None], 1))
        others = common.total - removed * own
        boost = (
            common.boost
            if self.settings.distinct_share
            else jnp.where(common.phase >= FINISH, 1, common.boost)
        )
        others = jnp.where(others > 0, others, 0) * boost
        return smooth(others, common.eta * self.softness(common))

    def softness(self, common: Common) -> Scalar:
        """The factor on η in the topics that a fold sees."""
        return _when_finishing(common, self.finish_softness, FINISH_SOFTNESS, 1.0)

    def likelihoods(self, common: Common, own: Float[Array, "V K"], data: Packed) -> Float[Array, "V K"]:
        """The table that a fold's blocks gather from."""
        table = self.smoothed(common, own, data)
        return table * (1 / sum_first(table))[None, :]

    def prior(self, common: Common, documents: Int[Array, " R"]) -> Float[Array, "R K"]:
        """α for each row's document."""
        return alpha_by_row(common.alpha, documents)

    def removed(self, common: Common, counts: Float[Array, "R S"]) -> Float[Array, "R S"]:
        """How many of each slot's tokens leave the document. Repeats of a word vote for each other too."""
        fading = jnp.where(common.phase == SETTLE, 0.7 ** (common.steps + 1).astype(counts.dtype), 1)
        strength = SETTLED_STRENGTH + (1 - SETTLED_STRENGTH) * jnp.where(
            common.phase == PLAIN_FINISH, 0, fading
        )
        push = _when_finishing(common, self.finish_push, FINISH_PUSH, 1 + strength * (self.push - 1))
        return push * jnp.where(counts > 1, 1 + strength * jnp.minimum(counts - 1, 1) / 2, counts)

    def visit(
        self,
        common: Common,
        data: Packed,
        likelihood: Float[Array, "R S K"],
        block: Blocks,
        local: Float[Array, "R K"],
    ) -> Visit:
        counts, documents = block.counts, block.documents
        alpha, removed = self.prior(common, documents), self.removed(common, counts)
        beliefs = leave_out.resume(likelihood, local, alpha)
        lengths, total_alpha = sum_last(local), sum_last(alpha)
        objective = -(counts * jnp.log(beliefs.scale * (lengths + total_alpha)[:, None])).sum()
        for _ in range(self.inner_steps):
            beliefs = leave_out.update(beliefs, likelihood, counts, alpha, documents, removed)
        by_document, shares, scale = beliefs

        first = first_rows(documents).astype(counts.dtype)

        def count_tables() -> tuple[Array, Array]:
            certain = certain_counts(shares * scale[..., None], counts, documents)
            tables = expected_tables(by_document, certain, alpha)
            return sum_first(first[:, None] * tables), (first * exposure(lengths, total_alpha)).sum()

        learned = nothing = jnp.zeros_like(local[0]), jnp.zeros_like(objective)
        if self.priors.alpha is None:  # learned from a sample of the blocks
            stride = jnp.maximum(
                data.num_documents * self.share(common, data) / (1000 + 20 * alpha.shape[1]), 1
            )
            due = (stride > 4) | (common.steps % 2 == 0)  # a large share of the blocks, every other pass
            chosen = due & (documents[0] % stride.astype(jnp.int32) == 0)
            learned = jax.lax.cond(chosen, count_tables, lambda: nothing)
        return Visit(
            shares * (counts * scale)[..., None],
            objective,
            Totals(counts.sum(), first.sum(), *learned),
            by_document,
        )

    def share(self, common: Common, data: Packed) -> Scalar:
        """How much of the corpus a pass visits. Topics form on a sample, which then grows to the whole."""
        first = self.settings.sample_tokens * self.width / data.num_tokens
        growth = jnp.where(common.phase == SETTLE, SAMPLE_GROWTH ** common.steps.astype(first.dtype), 1)
        return jnp.where(common.phase >= FINISH, 1, jnp.minimum(first * growth, 1))

    def end_pass(
        self, before: Common, total: Float[Array, "V K"], sums: list[tuple[Scalar, Totals]]
    ) -> tuple[Array, Array, Array, Array, Info]:
        """The next momentum, α, η and number of steps."""
        objective, totals = add(sums)
        alpha, eta, settling = before.alpha, before.eta, before.phase == SETTLE
        counts = jnp.maximum(total, 0)
        boost = jnp.clip((counts + 0.1) / (jnp.maximum(before.total, 0) + 0.1), 1 / 3, 3)
        boost = jnp.where(before.steps > 0, jnp.sqrt(boost), 1)
        if self.priors.alpha is None:
            alive = (alpha > 0).astype(alpha.dtype)
            mean = totals.tables.sum() / alive.sum()
            own = mean if self.priors.symmetric_alpha else totals.tables
            tables = jnp.where(settling, even_out(own, mean), mean)
            learning = (settling | ((before.phase == EXPLORE) & (before.steps >= 4))) & (totals.exposure > 0)
            learned = alive * update_prior(tables, totals.exposure)
            learned = limit_alpha(learned, counts, totals.tokens / (totals.documents + TINY))
            # Short documents look mixed while the topics are vague, and a large α would keep them vague.
            ceiling = jnp.maximum(0.9 * alpha, totals.tokens / (3 * totals.documents * len(alpha) + TINY))
            if self.settings.has_background:
                learning &= settling | (np.arange(len(alpha)) != self.pinned)
            alpha = jnp.where(learning, jnp.where(settling, learned, jnp.minimum(learned, ceiling)), alpha)
            if self.settings.has_background:  # in short documents its α would sink, and the stop words spread
                length, (share, enough) = totals.tokens / (totals.documents + TINY), LEAST_BACKGROUND
                alpha = alpha.at[self.pinned].max(jnp.minimum(share * length, enough))
        if self.priors.eta is None:
            eta = jnp.where(settling, match_entropy(counts, eta), eta)
        return boost, alpha, eta, before.steps + 1, Info(objective / (totals.tokens + TINY))

    def learn(self, before: Common, sums: list[tuple[Scalar, Totals]]) -> Tree:
        """The next `extra`."""
        return before.extra

    def merge(
        self, common: Common, overlaps: list[Float[Array, "W W"]]
    ) -> tuple[Float[Array, "W K"], Common]:
        """The matrix that joins the surplus topics, and what the folds then see."""
        num_topics = self.priors.num_topics
        matrix = merge_matrix(overlap(common.total), add(overlaps), num_topics, self.num_kept)
        alpha = join(common.alpha, matrix) if self.priors.alpha is None else common.alpha[:num_topics]
        columns = self.width if self.settings.keeps_width else whole_vectors(num_topics)
        empty = 0, columns - num_topics  # a topic with α = 0 gets no token
        matrix, alpha = jnp.pad(matrix, ((0, 0), empty)), jnp.pad(self.priors.tie(alpha), empty)
        total = join(common.total, matrix)
        return matrix, common._replace(total=total, boost=jnp.ones_like(total), alpha=alpha)

    def _separated(self, common: Common, run: Runner) -> Common:
        """While finishing, the separation takes the place of the momentum."""
        if not self.settings.distinct_share:
            return common
        if isinstance(common.phase, jax.core.Tracer):
            boost = jax.lax.cond(
                common.phase >= FINISH, lambda: _separation(self, common), lambda: common.boost
            )
            return common._replace(boost=boost)
        return (
            common._replace(boost=run.call(_separation, self, common)) if common.phase >= FINISH else common
        )

    def _groups(self, data: Packed) -> list[slice]:
        """The folds that are updated side by side, whatever the hardware."""
        return [
            slice(first, first + self.folds_at_once)
            for first in range(0, len(data.folds), self.folds_at_once)
        ]


def _expect(
    shared: tuple[CrossFittedEM, Common, Array, Packed], shard: Shard, local: Local
) -> tuple[Statistics, Local]:
    algorithm, common, own, data = shared
    sample = tuple(tier.leading(algorithm.share(common, data)) for tier in shard)
    return sweep(
        partial(algorithm.visit, common, data), algorithm.likelihoods(common, own, data), sample, local
    )


def _last_phase(algorithm: CrossFittedEM, total: Any) -> Any:
    """Softer passes make up for a prior that treats all words alike. Where it fits, they would only blur."""
    if algorithm.settings.has_background:  # its words are in every topic, and say nothing of the rest
        total = total * (2 * total[:, algorithm.pinned] < total.sum(1)).astype(total.dtype)[:, None]
    return PLAIN_FINISH - (word_sharing(total) > SHARED_WORDS).astype(np.int32)


def _separation(algorithm: CrossFittedEM, common: Common) -> Float[Array, "V K"]:
    factor = separation(jnp.maximum(common.total, 0), algorithm.settings.distinct_share)
    return jnp.where(common.phase == FINISH, factor, 1)


def _when_finishing(common: Common, given: ArrayLike | None, soft: float, otherwise: ArrayLike) -> Scalar:
    if given is None:
        return jnp.where(common.phase == FINISH, soft, otherwise)
    return jnp.where(common.phase >= FINISH, given, otherwise)


def _exchange(total: Array, old: tuple[Array, ...], new: tuple[Array, ...]) -> Float[Array, "V K"]:
    return total + (add(new) - add(old))


def _random_mixtures(shared: tuple[Key, Array, Array], shard: Shard, _: None) -> tuple[None, Local]:
    """Exponential weights on each document's tokens. They depend on its row in the corpus alone."""
    key, table, random = shared

    def draw(document: Array) -> Array:
        return -jnp.log(uniform(key, table.shape[1:], stream=jnp.maximum(document, 0)))

    def mixtures(blocks: Blocks) -> Array:
        weights = jnp.where(random, jax.vmap(jax.vmap(draw))(blocks.documents), 1)
        same = blocks.documents[:, :, None] == blocks.documents[:, None, :]
        lengths = jnp.where(same, blocks.counts.sum(2)[:, None, :], 0).sum(2, keepdims=True)
        return weights * (lengths / table.shape[1])

    return None, tuple(mixtures(tier.blocks) for tier in shard)


def _document_overlap(
    shared: tuple[CrossFittedEM, Common, Packed], shard: Shard, local: Local
) -> tuple[Float[Array, "W W"], None]:
    algorithm, common, data = shared

    def of(tier: Tier, counts: Array) -> Array:
        used = tier.leading(algorithm.share(common, data)).used
        visited = jnp.arange(len(counts), dtype=jnp.int32)[:, None] < (len(counts) if used is None else used)
        first = first_rows(tier.blocks.documents) & visited
        return overlap(jnp.where(first[..., None], counts, 0).reshape(-1, counts.shape[-1]))

    return add([of(*each) for each in zip(shard, local, strict=True)]), None


def joined(state: State, matrix: Float[Array, "W K"], common: Common, run: Runner) -> State:
    """The state with the folds' and the documents' counts joined, to go with `common`."""
    rest = jax.tree.map(lambda counts: run.call(join, counts, matrix), (state.by_fold, state.locals))
    return State(common, *rest)


def join(counts: Float[Array, "... W"], matrix: Float[Array, "W K"]) -> Float[Array, "... K"]:
    return jnp.matmul(counts, matrix, precision=EXACT)
