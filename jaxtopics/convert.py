"""Corpora and topics from other libraries, and the input of pyLDAvis. None of those libraries is imported."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy import sparse

from jaxtopics.algorithms import Admixture
from jaxtopics.algorithms.admixture import START_ETA
from jaxtopics.checks import as_prior, check_shape
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.matrices import check_word_ids
from jaxtopics.fitting.fitted import Fitted, Provenance
from jaxtopics.models.lda.model import LDA
from jaxtopics.random.arguments import as_topics
from jaxtopics.text.vocabulary import as_vocabulary
from jaxtopics.types import InputError, float_type

__all__ = ["from_gensim", "from_gensim_corpus", "from_sklearn", "from_tomotopy", "from_topics", "to_pyldavis"]


def from_topics(
    topics: Float[ArrayLike, "K V"],
    vocabulary: Iterable[str] | None = None,
    *,
    alpha: ArrayLike = 0.1,
    eta: ArrayLike = START_ETA,
    sizes: Float[ArrayLike, " K"] | None = None,
) -> Fitted:
    """A fitted LDA from any tool's topics, whose rows are scaled to sum to 1.

    `sizes` is each topic's number of training tokens; by default, the sums of the rows as given.
    """
    rows = as_topics(topics)
    num_topics, num_words = rows.shape
    words = None if vocabulary is None else as_vocabulary(vocabulary)
    if words is not None and len(words) != num_words:
        raise InputError(
            f"The topics have {num_words:,} columns, but the vocabulary has {len(words):,} words."
        )
    sizes = np.asarray(topics).sum(1) if sizes is None else as_prior("sizes", sizes, allow_zero=True)
    if np.shape(alpha) not in ((), (num_topics,)) or np.shape(sizes) != (num_topics,):
        raise InputError(
            f"alpha has shape {np.shape(alpha)} and sizes {np.shape(sizes)}; expected ({num_topics},)."
        )
    check_shape("eta", eta, num_topics, num_words, "topics by words")
    alpha = np.broadcast_to(as_prior("alpha", alpha), num_topics)
    arrays = rows, alpha, as_prior("eta", eta), sizes
    parameters = jax.device_put(Admixture(*(np.array(values, float_type()) for values in arrays)))  # type: ignore[arg-type]
    return Fitted.of(LDA(num_topics), parameters, Provenance(words))


def from_sklearn(estimator: Any, vocabulary: Any = None) -> Fitted:
    """From a fitted `LatentDirichletAllocation`. `vocabulary` is its words, or the vectoriser that has them."""
    if not hasattr(estimator, "doc_topic_prior_"):
        raise InputError(f"Expected a fitted LatentDirichletAllocation, but got {estimator!r:.60}.")
    if hasattr(vocabulary, "get_feature_names_out"):
        vocabulary = vocabulary.get_feature_names_out()
    words = getattr(estimator, "feature_names_in_", None) if vocabulary is None else vocabulary
    return _from_concentration(
        estimator.components_, words, estimator.doc_topic_prior_, estimator.topic_word_prior_
    )


def from_gensim(model: Any) -> Fitted:
    """From a trained `LdaModel` or `LdaMulticore`, with the words of its `id2word`."""
    if not (hasattr(model, "id2word") and hasattr(getattr(model, "state", None), "get_lambda")):
        raise InputError(f"Expected a trained gensim LdaModel, but got {model!r:.60}.")
    concentration = model.state.get_lambda()
    words = _words_of(model.id2word, concentration.shape[1])
    return _from_concentration(concentration, words, model.alpha, model.eta)


def from_tomotopy(model: Any) -> Fitted:
    """From a trained `LDAModel` or `HDPModel`, with the words that it kept. An HDP's dead topics are dropped."""
    if not getattr(model, "global_step", 0):
        raise InputError(f"Expected a trained tomotopy LDAModel, but got {model!r:.60}.")
    sizes, live, alpha = np.asarray(model.get_count_by_topics()), list(range(model.k)), model.alpha
    if hasattr(model, "is_live_topic"):  # an HDP, whose α is the sum of the topics' priors
        live = [topic for topic in live if model.is_live_topic(topic) and sizes[topic]]
        alpha = alpha * sizes[live] / sizes[live].sum()
    topics = np.stack([model.get_topic_word_dist(topic) for topic in live])
    return from_topics(topics, list(model.used_vocabs), alpha=alpha, eta=model.eta, sizes=sizes[live])


def from_gensim_corpus(
    documents: Iterable[Iterable[tuple[int, float]]], dictionary: Mapping[int, str] | None = None
) -> Corpus:
    """From lists of (word id, count), read once. The columns are the ids of the `Dictionary`."""
    rows = []
    for row, document in enumerate(documents):
        try:
            pairs = np.array([(word, count) for word, count in document], np.float64).reshape(-1, 2)
        except (TypeError, ValueError):
            raise InputError(f"Row {row} is {document!r:.60}; expected (word id, count) pairs.") from None
        if (pairs[:, 0] % 1).any():
            raise InputError(f"Row {row} has a word id that is not a whole number.")
        rows.append(pairs)
    ids, counts = np.concatenate([np.zeros((0, 2)), *rows]).T
    if not len(ids):
        raise InputError("The corpus has no words.")
    ids, offsets = ids.astype(np.int64), np.cumsum([0, *map(len, rows)])
    num_words = 1 + int(ids.max() if dictionary is None else max(dictionary.keys(), default=-1))
    check_word_ids(ids, offsets, num_words)
    matrix = sparse.csr_array((np.ascontiguousarray(counts), ids, offsets), (len(rows), num_words))
    return Corpus.from_counts(matrix, _words_of(dictionary, num_words))


def to_pyldavis(fitted: Fitted, documents: Any, **side_info: Any) -> dict[str, Any]:
    """The keywords of `pyLDAvis.prepare`. Topics keep their order, but its page counts from 1: our topic 0 is its 1."""
    corpus = fitted.encode(documents)
    topics, proportions = (
        np.asarray(rows, np.float64) for rows in (fitted.topics, fitted.transform(corpus, **side_info))
    )
    return {
        "topic_term_dists": topics / topics.sum(1, keepdims=True),
        "doc_topic_dists": proportions / proportions.sum(1, keepdims=True),
        "doc_lengths": corpus.lengths,
        "vocab": list(fitted.vocabulary or map(str, range(fitted.num_words))),
        "term_frequency": corpus.counts.sum(0),
        "sort_topics": False,
        "mds": _principal_coordinates,
    }


def _principal_coordinates(topics: Float[ArrayLike, "K V"]) -> Float[np.ndarray, "K 2"]:
    """pyLDAvis's own map, of Jensen–Shannon divergences. Its eigenvalues can come out complex, and fail to save."""
    from scipy.spatial.distance import pdist, squareform  # slow to import

    squares = np.nan_to_num(squareform(pdist(np.asarray(topics), "jensenshannon"))) ** 4
    values, vectors = np.linalg.eigh(squares.mean(0) + squares.mean(1)[:, None] - squares.mean() - squares)
    places = (vectors * np.sqrt(np.maximum(values, 0) / 2))[:, :-3:-1]
    return np.pad(places, ((0, 0), (0, 2 - places.shape[1])))


def _from_concentration(concentration: np.ndarray, words: Any, alpha: Any, eta: Any) -> Fitted:
    sizes = np.maximum((concentration - eta).sum(1, dtype=np.float64), 0)
    return from_topics(concentration, words, alpha=alpha, eta=eta, sizes=sizes)


def _words_of(dictionary: Mapping[int, str] | None, num_words: int) -> list[str] | None:
    if dictionary is None or type(dictionary).__name__ == "FakeDict":  # gensim's stand-in for no words
        return None
    try:
        return [dictionary[word] for word in range(num_words)]
    except KeyError as error:
        raise InputError(f"The dictionary has no word with the id {error}. Call its compactify().") from None
