"""What a supervised fit learns from the responses that it kept out: its accuracy, and intervals for its effects.

The topics have adapted to the other responses, so on those they would explain even pure noise.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxtopics.models.supervised.em import CLASS_SPREAD, LEAST_NOISE, NUMBER_SPREAD, Supervised, Targets
from jaxtopics.types import float_type

ERROR_RATE = 0.05  # for all the intervals together


def with_test_results(
    parameters: Supervised, targets: Targets, proportions: Float[np.ndarray, "N K"]
) -> Supervised:
    """`proportions` are those of the documents that `targets` marks as tested. The effects then learn from them too."""
    from scipy import special  # slow to import

    values, centre, scale = (np.asarray(each, np.float64) for each in targets[:3])
    test = _Sample(proportions.astype(np.float64), values[np.asarray(targets.tested)], centre)
    weights = (np.asarray(parameters.effects, np.float64).reshape(proportions.shape[1], -1) - centre) / scale
    accuracy = len(proportions), *(test.accuracy(each, scale) for each in (weights, 0 * weights))

    weights = weights * test.support(weights)
    # One Newton step on all the responses. The others are at their optimum, and only add curvature.
    copies = np.count_nonzero(~np.isnan(values)) / len(proportions)
    slopes = (test.proportions.T @ test.errors(weights)[0]).T / test.noise(weights)
    weights = weights + np.einsum("cjk,ck->jc", test.covariances(weights, copies), slopes)

    own = test.best_weights()
    deviations = np.sqrt(np.einsum("ckk->kc", test.covariances(own)))
    margin = special.stdtrit(max(len(proportions) - len(own), 1), 1 - ERROR_RATE / 2 / own.size) * deviations
    ends = np.minimum(weights, own - margin), np.maximum(weights, own + margin)
    effects, low, high = (
        (centre + scale * each).reshape(parameters.effects.shape).astype(float_type())
        for each in (weights, *ends)
    )
    found: dict[str, Any] = {"effects": effects, "effects_low": low, "effects_high": high}
    return parameters._replace(**found, test_scores=np.array(accuracy, float_type()))  # type: ignore[arg-type]


class _Sample:
    """Documents with standardised numbers or classes. Their scores are proportions @ weights, with (K, C) weights."""

    def __init__(self, proportions: np.ndarray, values: np.ndarray, centre: np.ndarray) -> None:
        self.proportions, self.centre, self.classifies = proportions, centre, len(centre) > 1
        self.truth = np.eye(len(centre))[values.astype(int)] if self.classifies else values[:, None]
        self.precision = (CLASS_SPREAD if self.classifies else NUMBER_SPREAD) ** -2

    def errors(self, weights: np.ndarray) -> tuple[Float[np.ndarray, "N C"], Float[np.ndarray, "N C"]]:
        """With the derivative of each prediction in its score."""
        from scipy.special import softmax

        scores = self.proportions @ weights
        if not self.classifies:
            return self.truth - scores, np.ones_like(scores)
        chances = softmax(scores + self.centre, axis=1)
        return self.truth - chances, chances * (1 - chances)

    def noise(self, weights: np.ndarray) -> float:
        """The variance of a number's errors. Weights that these documents chose have used up some of them."""
        if self.classifies:
            return 1.0
        squares = np.square(self.errors(weights)[0]).sum()
        return max(float(squares + 1) / max(len(self.truth) - len(weights) + 1, 1), LEAST_NOISE)

    def accuracy(self, weights: np.ndarray, scale: np.ndarray) -> float:
        errors = self.errors(weights)[0]
        if self.classifies:
            return float(np.mean((self.truth - errors).argmax(1) == self.truth.argmax(1)))
        return float(scale * np.sqrt(np.mean(errors**2)))

    def support(self, weights: np.ndarray) -> float:
        """The share of the weights that these documents bear out, giving them the benefit of one standard error."""
        from scipy.optimize import minimize_scalar

        best = minimize_scalar(
            lambda share: self.loss(share * weights, 1.0), bounds=(0, 1), method="bounded"
        ).x
        scores, variances = self.proportions @ weights, self.errors(best * weights)[1]
        information = (variances * scores**2).sum() / self.noise(best * weights)
        return min(float(best + (information + 1e-12) ** -0.5), 1.0)

    def loss(self, weights: np.ndarray, noise: float) -> float:
        errors = self.errors(weights)[0]
        if self.classifies:
            return float(-np.log((self.truth * (self.truth - errors)).sum(1) + 1e-300).sum())
        return float(np.square(errors).sum() / (2 * noise))

    def covariances(self, weights: np.ndarray, copies: float = 1.0) -> Float[np.ndarray, "C K K"]:
        """Of each class's weights, under their prior and so many copies of these documents."""
        variances = self.errors(weights)[1] * (copies / self.noise(weights))
        prior = self.precision * np.eye(len(weights))
        return np.array(
            [np.linalg.inv((self.proportions.T * own) @ self.proportions + prior) for own in variances.T]
        )

    def best_weights(self) -> Float[np.ndarray, "K C"]:
        """The posterior mode from these documents alone."""
        from scipy.optimize import minimize

        weights = np.zeros((self.proportions.shape[1], self.truth.shape[1]))
        if not self.classifies:
            for _ in range(3):  # the noise and the weights in turn
                weights = self.covariances(weights)[0] @ self.proportions.T @ self.truth / self.noise(weights)
            return weights

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            tried = flat.reshape(weights.shape)
            slope = self.precision * tried - self.proportions.T @ self.errors(tried)[0]
            return self.loss(tried, 1.0) + self.precision * flat @ flat / 2, slope.ravel()

        return minimize(objective, weights.ravel(), jac=True, method="L-BFGS-B").x.reshape(weights.shape)
