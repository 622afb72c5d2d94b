"""Dirichlet-multinomial regression: a document's prior depends on its metadata.

Mimno and McCallum (2008), "Topic models conditioned on arbitrary features with Dirichlet-multinomial
regression".
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms import Algorithm, Visit
from jaxtopics.algorithms.crossfit import EXPLORE, CrossFittedEM, GlobalState, PassTotals
from jaxtopics.algorithms.crossfit.streamed import stream_crossfit
from jaxtopics.checks import check_shape
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.sharded import AnyCorpus
from jaxtopics.fitting.model import check_priors
from jaxtopics.kernels.expected_priors import certain_counts, expected_tables
from jaxtopics.kernels.maximize import MAX_PRIOR, exposure
from jaxtopics.kernels.regression import LEARNING_STEPS, Regression, Slope, ascend, slope
from jaxtopics.kernels.rows import TINY, first_rows, gather, over_slots, sum_last
from jaxtopics.layout.blocks import Blocks, Packed
from jaxtopics.metadata.cells import as_list, find_column
from jaxtopics.metadata.covariates import Covariate, Design, as_columns, describe, design
from jaxtopics.models.admixture import AdmixtureWithPriors
from jaxtopics.models.lda.fitted import FittedLDA
from jaxtopics.types import InputError, Key, for_training, pytree, static

LOG_RANGE = -20.0, math.log(MAX_PRIOR)  # of a document's α, however far out its covariates lie


class Conditioned(NamedTuple):
    topics: Float[Array, "K V"]
    alpha: Float[Array, " K"]  # the prior of a document whose covariates are not known
    eta: Float[Array, "*#K #V"]
    sizes: Float[Array, " K"]
    coefficients: Float[Array, "F K"]  # of log α; the first row is the intercept


@pytree
class DMR(AdmixtureWithPriors):
    """LDA with α_dk = exp(x_d · coefficients_k), for each document's features x_d. Fit it with `covariates=`.

    Args:
        alpha: If given, it fixes the intercept at log α.
        spread: The standard deviation of the normal prior on a coefficient.
        categorical: The covariates that are categories although they look like numbers or dates.
    """

    spread: Float[ArrayLike, ""] = dataclasses.field(default=1.0, kw_only=True)
    categorical: tuple[str, ...] = static(default=(), kw_only=True)
    # `fit` sets these two.
    covariates: tuple[Covariate, ...] = static(default=(), kw_only=True, repr=False)
    design: Design | None = for_training()

    learns_from_metadata = True
    Parameters = Conditioned
    streamed_methods: ClassVar = {"crossfit": stream_crossfit}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_priors(self, required=("spread",))
        vars(self).update(
            categorical=(self.categorical,) if isinstance(self.categorical, str) else tuple(self.categorical),
            covariates=tuple(Covariate(name, kind, tuple(levels)) for name, kind, levels in self.covariates),
        )

    @property
    def features(self) -> list[str]:
        """The name of each row of the coefficients."""
        return ["intercept", *(feature for covariate in self.covariates for feature in covariate.features)]

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        return {"crossfit": partial(RegressionEM, self, plain_rows=True)}

    def bind(self, corpus: AnyCorpus, covariates: Any = None) -> DMR:
        super().bind(corpus)
        check_shape("alpha", self.alpha, 1, self.num_topics, "the topics")
        if covariates is None:
            raise InputError("DMR needs covariates=, such as {'source': sources, 'date': dates}.")
        columns = as_columns(covariates, len(corpus))
        found = describe(columns, self.categorical)
        return dataclasses.replace(self, covariates=found, design=jax.device_put(design(found, columns)))

    def priors(
        self, parameters: Any, covariates: Any, num_documents: int | None = None
    ) -> Float[np.ndarray, "D K"]:
        """Each document's α."""
        features, values = map(np.asarray, design(self.covariates, as_columns(covariates, num_documents)))
        coefficients = np.asarray(parameters.coefficients)
        logs = sum(own[:, None] * coefficients[rows] for rows, own in zip(features.T, values.T, strict=True))
        return np.where(values[:, :1] > 0, np.exp(np.clip(logs, *LOG_RANGE)), parameters.alpha)

    def document_inputs(
        self, parameters: Any, corpus: Corpus, alpha: ArrayLike | None = None, covariates: Any = None
    ) -> Float[np.ndarray, "D K"] | None:
        if covariates is None:
            return super().document_inputs(parameters, corpus, alpha)
        if alpha is not None:
            raise InputError("covariates and alpha each set the documents' priors. Give one of them.")
        return self.priors(parameters, covariates, len(corpus))

    def sample(
        self, key: Key, parameters: Any, num_documents: int, length: ArrayLike, covariates: Any = None
    ) -> Any:
        if covariates is not None:
            parameters = parameters._replace(alpha=self.priors(parameters, covariates, num_documents))
        return super().sample(key, parameters, num_documents, length)


@pytree
class RegressionState(GlobalState):
    """α_d = base · exp(x_d · weights)."""

    base: Float[Array, " K"]  # α as exploring left it
    regression: Regression


@pytree
class RegressionTotals(PassTotals):
    slope: Slope


def prior_slope(
    features: Float[Array, "R F"],
    alpha: Float[Array, "R K"],
    tables: Float[Array, "R K"],
    lengths: Float[Array, " R"],
) -> Slope:
    """Of the Dirichlet-multinomial log-likelihood, whose derivative in log α_dk is tables_dk − α_dk · exposure_d.

    That is a Poisson regression of the tables, in which the expected value is also the curvature.
    """
    expected = alpha * exposure(lengths, sum_last(alpha))[:, None]
    return slope(features, tables - expected, expected)


@pytree
class RegressionEM(CrossFittedEM[RegressionState, RegressionTotals]):
    """The topics form as in LDA, and the covariates join in once the surplus topics are merged.

    The shared α goes on being learned, which makes it the documents' mean prior.
    """

    priors: DMR

    entry_cost = 2
    learning_steps = LEARNING_STEPS

    def start(self, data: Packed, counts: Float[Array, "V K"]) -> RegressionState:
        return self._conditioned(super().start(data, counts))

    def merge(
        self, shared: RegressionState, overlaps: Sequence[Float[Array, "W W"]]
    ) -> tuple[Float[Array, "W K"], RegressionState]:
        matrix, shared = super().merge(shared, overlaps)
        return matrix, self._conditioned(shared)

    def _conditioned(self, shared: GlobalState) -> RegressionState:
        weights = jnp.zeros((len(self.priors.features), len(shared.alpha)), shared.alpha.dtype)
        return shared.extended(RegressionState, base=shared.alpha, regression=Regression.at(weights))

    def _rows(self, documents: Int[Array, " R"]) -> tuple[Int[Array, "R N"], Float[Array, "R N"]]:
        assert self.priors.design is not None
        features, values = (jnp.asarray(each)[documents] for each in self.priors.design)
        return features, values

    def document_prior(self, shared: RegressionState, documents: Int[Array, " R"]) -> Float[Array, "R K"]:
        (features, values), base = self._rows(documents), shared.base
        logs = jnp.log(base + TINY)[None, :] + over_slots(gather(shared.regression.weights, features), values)
        own = jnp.where(shared.alpha[None, :] > 0, jnp.exp(jnp.clip(logs, *LOG_RANGE)), 0)
        return jnp.where(
            (values[:, :1] > 0) & (shared.stage != EXPLORE), own, super().document_prior(shared, documents)
        )

    def block_e_step(
        self,
        shared: RegressionState,
        data: Packed,
        likelihood: Float[Array, "R S K"],
        block: Blocks,
        local: Float[Array, "R K"],
    ) -> Visit:
        visit = super().block_e_step(shared, data, likelihood, block, local)
        shape = shared.regression.weights.shape

        def measure() -> Slope:
            counts, documents = block.counts, block.documents
            alpha, (features, values) = self.document_prior(shared, documents), self._rows(documents)
            values = jnp.where(first_rows(documents)[:, None], values, 0)
            if self.priors.alpha is not None:
                values = jnp.where(features == 0, 0, values)
            dense = (jax.nn.one_hot(features, shape[0], dtype=values.dtype) * values[..., None]).sum(1)
            certain = certain_counts(visit.by_slot / (counts + TINY)[..., None], counts, documents)
            tables = block.widen(expected_tables(visit.local, certain, block.narrow(alpha)), shape[1])
            return prior_slope(dense, alpha, tables, sum_last(visit.local))

        nothing = jnp.broadcast_to(jnp.zeros_like(local[0, 0]), shape)
        found = jax.lax.cond(shared.stage == EXPLORE, lambda: Slope(nothing, nothing), measure)
        return visit._replace(totals=visit.totals.extended(RegressionTotals, slope=found))

    def m_step(
        self, before: RegressionState, counts: Float[Array, "V K"], totals: RegressionTotals
    ) -> RegressionState:
        after = super().m_step(before, counts, totals)
        regression = ascend(before.regression, totals.slope, 1 / jnp.square(self.priors.spread))
        return replace(
            after, base=jnp.where(before.stage == EXPLORE, after.alpha, before.base), regression=regression
        )

    def conclude(self, shared: RegressionState) -> Conditioned:
        coefficients = shared.regression.weights.at[0].add(jnp.log(shared.base + TINY))
        return Conditioned._make([*super().conclude(shared), coefficients[:, self.final_columns(shared)]])


class FittedDMR(FittedLDA, models=(DMR,)):
    """Topics, and the `coefficients` of their priors. `transform` and `perplexity` take `covariates=`."""

    model: DMR

    @property
    def features(self) -> list[str]:
        """The name of each row of `coefficients`."""
        return self.model.features

    def priors(self, covariates: Any) -> Float[np.ndarray, "D K"]:
        """The α of documents with these covariates, for the methods that take `alpha`."""
        return self.model.priors(self.parameters, covariates)

    def prevalence(self, name: str, values: Any = None) -> dict[Any, Float[np.ndarray, " K"]]:
        """The topics' expected shares at each value of one covariate, with the others adding nothing.

        By default the values are its categories, its knots in time, or a number's own values. If it has over
        seven, they are its mean and one standard deviation to either side.
        """
        covariates = {covariate.name: covariate for covariate in self.model.covariates}
        chosen = covariates[find_column(covariates, name, "covariate")]
        values = chosen.grid() if values is None else values
        priors = self.priors({**dict.fromkeys(covariates, [None] * len(values)), chosen.name: values})
        return dict(zip(as_list(values), priors / priors.sum(1, keepdims=True), strict=True))

    def sample(self, num_documents: int, length: ArrayLike, *, seed: int = 0, covariates: Any = None) -> Any:
        """A corpus from the fitted generative process, for documents with these covariates if given."""
        return self.model.sample(jax.random.key(seed), self.parameters, num_documents, length, covariates)
