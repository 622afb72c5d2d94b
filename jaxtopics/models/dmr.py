"""Dirichlet-multinomial regression: a document's prior depends on its metadata.

Mimno and McCallum (2008), "Topic models conditioned on arbitrary features with Dirichlet-multinomial
regression".
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Runner, add
from jaxtopics.algorithms.crossfit import EXPLORE, SETTLE, Common, CrossFittedEM, State, Totals
from jaxtopics.algorithms.sweep import Visit
from jaxtopics.data.blocks import Blocks, Packed
from jaxtopics.data.corpus import Corpus
from jaxtopics.data.covariates import Covariate, Design, as_columns, describe, design
from jaxtopics.kernels.expected_priors import certain_counts, expected_tables
from jaxtopics.kernels.maximize import MAX_PRIOR, exposure
from jaxtopics.kernels.regression import Regression, Slope, ascend, slope
from jaxtopics.kernels.rows import TINY, first_rows, gather, over_slots, sum_last
from jaxtopics.models.admixture import AdmixtureWithPriors
from jaxtopics.models.base import check_numbers, check_shape
from jaxtopics.types import InputError, Key, Scalar, for_training, pytree, static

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

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, required=("spread",))
        vars(self).update(
            categorical=(self.categorical,) if isinstance(self.categorical, str) else tuple(self.categorical),
            covariates=tuple(Covariate(name, kind, tuple(levels)) for name, kind, levels in self.covariates),
        )

    @property
    def features(self) -> list[str]:
        """The name of each row of the coefficients."""
        return ["intercept", *(feature for covariate in self.covariates for feature in covariate.features)]

    def methods(self) -> dict[str, Callable[..., Algorithm]]:
        return {"crossfit": partial(RegressionEM, self)}

    def bind(self, corpus: Corpus, covariates: Any = None) -> DMR:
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


class Conditioning(NamedTuple):
    """α_d = base · exp(x_d · weights)."""

    base: Float[Array, " K"]  # α as exploring left it; 0 for a column that the merge emptied
    regression: Regression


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
class RegressionEM(CrossFittedEM):
    """The topics form as in LDA, and the covariates join in once the surplus topics are merged.

    The shared α goes on being learned, which makes it the documents' mean prior.
    """

    priors: DMR

    visit_cost = 2

    def start(self, data: Packed, topics: Float[Array, "K V"] | None) -> tuple[Common, Float[Array, "V K"]]:
        common, zeros = super().start(data, topics)
        return self._conditioned(common), zeros

    def merge(
        self, common: Common, overlaps: list[Float[Array, "W W"]]
    ) -> tuple[Float[Array, "W K"], Common]:
        matrix, common = super().merge(common, overlaps)
        return matrix, self._conditioned(common)

    def advance(self, phase: int, state: State, data: Packed, *, run: Runner = IN_PLACE) -> State:
        state = super().advance(phase, state, data, run=run)
        if phase != SETTLE:
            return state
        extra = state.common.extra._replace(base=state.common.alpha)
        return state._replace(common=state.common._replace(extra=extra))

    def _conditioned(self, common: Common) -> Common:
        weights = jnp.zeros((len(self.priors.features), len(common.alpha)), common.alpha.dtype)
        return common._replace(extra=Conditioning(common.alpha, Regression.at(weights)))

    def _rows(self, documents: Int[Array, " R"]) -> tuple[Int[Array, "R N"], Float[Array, "R N"]]:
        assert self.priors.design is not None
        features, values = (jnp.asarray(each)[documents] for each in self.priors.design)
        return features, values

    def prior(self, common: Common, documents: Int[Array, " R"]) -> Float[Array, "R K"]:
        (features, values), (base, regression) = self._rows(documents), common.extra
        logs = jnp.log(base + TINY)[None, :] + over_slots(gather(regression.weights, features), values)
        own = jnp.where(base[None, :] > 0, jnp.exp(jnp.clip(logs, *LOG_RANGE)), 0)
        return jnp.where(
            (values[:, :1] > 0) & (common.phase != EXPLORE), own, super().prior(common, documents)
        )

    def visit(
        self,
        common: Common,
        data: Packed,
        likelihood: Float[Array, "R S K"],
        block: Blocks,
        local: Float[Array, "R K"],
    ) -> Visit:
        visit = super().visit(common, data, likelihood, block, local)
        shape = common.extra.regression.weights.shape

        def measure() -> Slope:
            counts, documents = block.counts, block.documents
            alpha, (features, values) = self.prior(common, documents), self._rows(documents)
            values = jnp.where(first_rows(documents)[:, None], values, 0)
            if self.priors.alpha is not None:
                values = jnp.where(features == 0, 0, values)
            dense = (jax.nn.one_hot(features, shape[0], dtype=values.dtype) * values[..., None]).sum(1)
            certain = certain_counts(visit.by_slot / (counts + TINY)[..., None], counts, documents)
            return prior_slope(
                dense, alpha, expected_tables(visit.local, certain, alpha), sum_last(visit.local)
            )

        nothing = jnp.broadcast_to(jnp.zeros_like(local[0]), shape)
        found = jax.lax.cond(common.phase == EXPLORE, lambda: Slope(nothing, nothing), measure)
        return visit._replace(totals=visit.totals._replace(extra=found))

    def learn(self, before: Common, sums: list[tuple[Scalar, Totals]]) -> Conditioning:
        total = add([totals.extra for _, totals in sums])
        regression = ascend(before.extra.regression, total, 1 / jnp.square(self.priors.spread))
        return before.extra._replace(regression=regression)

    def conclude(self, common: Common) -> Any:
        base, regression = common.extra
        coefficients = regression.weights.at[0].add(jnp.log(base + TINY))
        return Conditioned(*super().conclude(common), coefficients[:, : self.priors.num_topics])
