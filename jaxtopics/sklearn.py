"""scikit-learn's `LatentDirichletAllocation`, on jaxtopics. This module needs scikit-learn."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Float
from joblib import effective_n_jobs
from scipy.special import digamma
from sklearn import decomposition
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from jaxtopics.algorithms.online import PowerDecay
from jaxtopics.convert import from_topics
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.evaluation import halve
from jaxtopics.fitting.driver import Callback, Progress
from jaxtopics.fitting.fit import fit
from jaxtopics.fitting.fitted import Fitted
from jaxtopics.kernels.maximize import MIN_PRIOR
from jaxtopics.models.lda.model import LDA
from jaxtopics.models.lda.partial_fit import learn_from_batches
from jaxtopics.models.lda.variational import WAIT

__all__ = ["LatentDirichletAllocation"]

VARIATIONAL_PASSES = 10  # scikit-learn's default
BOUND_ENTRIES = 20_000  # non-zero counts that `bound_` is estimated from


class LatentDirichletAllocation(decomposition.LatentDirichletAllocation):
    """A replacement for scikit-learn's class, with its parameters, methods and attributes.

    It differs on purpose in three ways. `learning_method` is "auto", the default method of `jaxtopics.fit`,
    which runs until it converges unless `max_iter` is given. Priors left unset are learned. `score` and
    `perplexity` are held-out estimates by document completion, not the variational bound.

    Attributes:
        model_: The `FittedLDA` behind it, which can be saved without pickle.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **decomposition.LatentDirichletAllocation._parameter_constraints,
        "doc_topic_prior": [None, Interval(Real, 0, None, closed="left")],
        "topic_word_prior": [None, Interval(Real, 0, None, closed="left")],
        "learning_method": [StrOptions({"auto", "batch", "online"})],
        "max_iter": [None, Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float | None = None,
        topic_word_prior: float | None = None,
        learning_method: str = "auto",
        learning_decay: float = 0.7,
        learning_offset: float = 10.0,
        max_iter: int | None = None,
        batch_size: int = 128,
        evaluate_every: int = -1,
        total_samples: float = 1e6,
        perp_tol: float = 1e-1,
        mean_change_tol: float = 1e-3,
        max_doc_update_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            n_components,
            doc_topic_prior=doc_topic_prior,
            topic_word_prior=topic_word_prior,
            learning_method=learning_method,
            learning_decay=learning_decay,
            learning_offset=learning_offset,
            max_iter=max_iter,
            batch_size=batch_size,
            evaluate_every=evaluate_every,
            total_samples=total_samples,
            perp_tol=perp_tol,
            mean_change_tol=mean_change_tol,
            max_doc_update_iter=max_doc_update_iter,
            n_jobs=n_jobs,
            verbose=verbose,
            random_state=random_state,
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the topics from a documents-by-words matrix of counts."""
        self._validate_params()
        corpus, dtype = self._read(X, "fit", reset=True)
        seed, method = self._start(), self._method(len(corpus))
        if corpus.counts.nnz and self.max_iter != 0:
            fitted = fit(
                self._model(), corpus, seed=seed, num_threads=self._num_threads(), progress=False,
                callback=self._monitor(corpus, method["max_steps"]), **method,
            )  # fmt: skip
            self.n_iter_ = len(fitted.history or ())
        else:
            fitted = self._priors_alone(corpus.num_words)
        self.n_batch_iter_ += self.n_iter_ * self._batches(len(corpus))
        self._keep(fitted, dtype)
        self.bound_ = _training_perplexity(fitted, corpus)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Online variational updates, one for each `batch_size` documents of a corpus of `total_samples`."""
        first = not hasattr(self, "components_")
        self._validate_params()
        corpus, dtype = self._read(X, "partial_fit", reset=first)
        seed = self._start() if first else 0
        learned = None if first or not np.asarray(self.model_.sizes).any() else self.model_.parameters
        if corpus.counts.nnz:
            fitted = learn_from_batches(
                self._model(), learned, corpus, self._online_options(), seed=seed,
                num_documents=self.total_samples, updates=self.n_batch_iter_ - 1, num_threads=self._num_threads(),
            )  # fmt: skip
        else:
            fitted = self._priors_alone(corpus.num_words) if first else self.model_
        self.n_batch_iter_ += math.ceil(len(corpus) / self.batch_size)
        self._keep(fitted, dtype if first else self.components_.dtype)
        return self

    def transform(self, X: Any, *, normalize: bool = True) -> Float[np.ndarray, "D K"]:
        """Each document's topic proportions or, unnormalised, its prior plus its expected topic counts."""
        corpus, _ = self._read(X, "transform")
        proportions = self.model_.transform(corpus).astype(self.components_.dtype)
        proportions /= proportions.sum(1, keepdims=True)
        if not normalize:
            proportions *= corpus.lengths[:, None] + np.asarray(self.model_.alpha).sum()
        return proportions

    def score(self, X: Any, y: Any = None) -> float:
        """The held-out log-likelihood of a token, times the tokens in X. Higher is better."""
        corpus, _ = self._read(X, "score")
        return -math.log(_perplexity(self.model_, corpus)) * corpus.num_tokens if corpus.num_tokens else 0.0

    def perplexity(self, X: Any, sub_sampling: bool = False) -> float:
        """Infer from half of each document's tokens and predict the rest. `sub_sampling` changes nothing."""
        corpus, _ = self._read(X, "perplexity")
        return _perplexity(self.model_, corpus)

    @property
    def exp_dirichlet_component_(self) -> Float[np.ndarray, "K V"]:
        """exp E[log β] under Dirichlet(`components_`)."""
        return np.exp(digamma(self.components_) - digamma(self.components_.sum(1, keepdims=True)))

    def _read(self, X: Any, caller: str, reset: bool = False) -> tuple[Corpus, np.dtype]:
        if not reset:
            check_is_fitted(self)
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype="numeric")
        check_non_negative(X, f"LatentDirichletAllocation.{caller}")
        return Corpus.from_counts(X), np.dtype(np.float32 if X.dtype == np.float32 else np.float64)

    def _start(self) -> int:
        """Forget any earlier fit, and draw a seed."""
        self.random_state_, self.n_iter_, self.n_batch_iter_ = check_random_state(self.random_state), 0, 1
        return int(self.random_state_.randint(2**31 - 1))

    def _model(self) -> LDA:
        priors = self.doc_topic_prior, self.topic_word_prior
        alpha, eta = (MIN_PRIOR if prior == 0 else prior for prior in priors)
        return LDA(self.n_components, alpha, eta)

    def _num_threads(self) -> int | None:
        return None if self.n_jobs is None else effective_n_jobs(self.n_jobs)

    def _batches(self, num_documents: int) -> int:
        return math.ceil(num_documents / self.batch_size) if self.learning_method == "online" else 1

    def _online_options(self) -> dict[str, Any]:
        return {
            "step_size": PowerDecay(self.learning_offset, self.learning_decay),
            "batch_size": self.batch_size,
            "inner_steps": self.max_doc_update_iter,
            "inner_tolerance": float(self.mean_change_tol),
        }

    def _method(self, num_documents: int) -> dict[str, Any]:
        if self.learning_method == "auto":
            return {"max_steps": self.max_iter}
        options, passes = self._online_options(), self.max_iter or VARIATIONAL_PASSES
        if self.learning_method == "batch":  # as in scikit-learn, each pass infers the documents afresh
            options.update(step_size=1.0, num_batches=1)
        # A short fit also learns priors.
        options["wait"] = min(WAIT, passes * self._batches(num_documents) // 2)
        return {"method": "online", "options": options, "max_steps": passes, "tolerance": 0}

    def _monitor(self, corpus: Corpus, max_steps: int | None) -> Callback:
        model, perplexities = self._model(), [math.inf]

        def watch(progress: Progress) -> bool:
            line = f"iteration: {progress.step}" + (f" of max_iter: {max_steps}" if max_steps else "")
            due = self.evaluate_every > 0 and progress.step >= len(perplexities) * self.evaluate_every
            if due:
                perplexities.append(_training_perplexity(Fitted.of(model, progress.parameters()), corpus))
            if self.verbose:
                print(f"{line}, perplexity: {perplexities[-1]:.4f}" if due else line)
            # Two small changes, because the first from a random start may be small too.
            return due and bool(np.ptp(perplexities[-3:]) < self.perp_tol)

        return watch

    def _priors_alone(self, num_words: int) -> Fitted:
        """With nothing to learn from, unset priors are scikit-learn's 1 / K."""
        model, shape = self._model(), (self.n_components, num_words)
        alpha, eta = (1 / shape[0] if prior is None else prior for prior in (model.alpha, model.eta))
        return from_topics(np.ones(shape), alpha=alpha, eta=eta, sizes=np.zeros(shape[0]))

    def _keep(self, fitted: Fitted, dtype: np.dtype) -> None:
        learned = jax.device_get(fitted.parameters)
        self.model_ = fitted
        self.components_ = (
            learned.topics * (learned.sizes + fitted.num_words * learned.eta)[:, None]
        ).astype(dtype)
        self.doc_topic_prior_ = self.doc_topic_prior or learned.alpha.astype(dtype)
        self.topic_word_prior_ = self.topic_word_prior or float(learned.eta)


def _training_perplexity(fitted: Fitted, corpus: Corpus) -> float:
    """On a fixed sample of a large corpus, so that it adds little to a fit."""
    if corpus.counts.nnz > BOUND_ENTRIES:
        size = math.ceil(len(corpus) * BOUND_ENTRIES / corpus.counts.nnz)
        corpus = corpus[np.random.default_rng(0).choice(len(corpus), size, replace=False)]
    return _perplexity(fitted, corpus)


def _perplexity(fitted: Fitted, corpus: Corpus) -> float:
    """As in scikit-learn, any documents have one. If the split holds out no token, all are predicted from the prior."""
    if halve(corpus.counts)[1].nnz:
        return fitted.perplexity(corpus)
    if not corpus.num_tokens:
        return math.inf
    alpha, counts = np.asarray(fitted.alpha, float), corpus.counts
    chances = alpha / alpha.sum() @ np.asarray(fitted.topics)[:, counts.indices]
    return float(np.exp(-(counts.data @ np.log(chances)) / corpus.num_tokens))
