"""What a fitted Dirichlet-multinomial regression offers beyond LDA."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

from jaxtopics.api.lda import FittedLDA
from jaxtopics.data.columns import as_list, find_column
from jaxtopics.models.dmr import DMR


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
