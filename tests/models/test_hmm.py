import jax
import numpy as np
import pytest
from scipy import sparse

import jaxtopics as jt
from jaxtopics.evaluation.completion import halve, halve_tokens
from jaxtopics.layout.packing import Layout
from jaxtopics.models.hmm.model import Chain
from jaxtopics.models.hmm.sequence_blocks import pack_sequences
from tests.kernels.test_markov import enumerate_paths

TRUTH = Chain(
    np.kron(np.eye(3) * 0.85 + 0.05, [0.5, 0.3, 0.2]).astype(np.float32),
    np.array([0.7, 0.2, 0.1], np.float32),
    np.array([[0.1, 0.8, 0.1], [0.1, 0.2, 0.7], [0.6, 0.1, 0.3]], np.float32),
    np.ones(3, np.float32),
)
KNOWN = jt.Fitted.of(jt.HMM(3), TRUTH)
SHORT = [[0, 4, 8, 8, 1], [], [5], [2, 2, 7, 3, 0, 6, 6]]


def ordered(documents):
    return jt.Corpus.from_tokens(documents, num_words=9, keep_order=True)


def exactly(likelihood):
    return enumerate_paths(TRUTH.initial.astype(float), TRUTH.transitions.astype(float), likelihood)


def test_inference_matches_enumeration():
    scores, proportions = KNOWN.log_likelihood(SHORT), KNOWN.transform(SHORT)
    posteriors, paths = KNOWN.token_posteriors(SHORT), KNOWN.viterbi(SHORT)
    for row in (0, 2, 3):
        evidence, expected, _, best = exactly(TRUTH.topics.T[SHORT[row]])
        assert scores[row] == pytest.approx(evidence, rel=1e-5)
        np.testing.assert_allclose(posteriors[row], expected, atol=1e-5)
        np.testing.assert_allclose(proportions[row], expected.mean(0), atol=1e-5)
        np.testing.assert_array_equal(paths[row], best)
    assert scores[1] == 0 and posteriors[1].shape == (0, 3) and KNOWN.tokens(SHORT) == SHORT
    np.testing.assert_allclose(proportions[1], TRUTH.initial, rtol=1e-6)


def test_completion_predicts_the_same_words_as_for_other_models_in_their_places():
    corpus, expected = ordered(SHORT), 0
    seen, words = halve_tokens(corpus), corpus.sequences.words
    rows = np.repeat(np.arange(4), corpus.lengths)
    hidden = sparse.csr_array((1.0 * ~seen, (rows, words)), shape=(4, 9))
    np.testing.assert_array_equal(hidden.toarray(), halve(corpus.counts)[1].toarray())
    for row in (0, 2, 3):
        likelihood, own = TRUTH.topics.T[SHORT[row]], seen[rows == row]
        posteriors = exactly(np.where(own[:, None], likelihood, 1))[1]
        expected += np.log((posteriors * likelihood).sum(1))[~own].sum()
    assert KNOWN.held_out(SHORT).log_likelihood == pytest.approx(expected, rel=1e-5)
    assert KNOWN.perplexity(SHORT * 2) == pytest.approx(KNOWN.perplexity(SHORT), rel=1e-6)


def test_a_step_matches_enumeration():
    firsts, pairs, by_word = 0, 0, np.zeros((9, 3))
    for words in filter(None, SHORT):
        _, posteriors, counts, _ = exactly(TRUTH.topics.T[words])
        firsts, pairs = firsts + posteriors[0], pairs + counts
        np.add.at(by_word, words, posteriors)
    algorithm, key = jt.HMM(3, 0.5, 0.25).algorithm(), jax.random.key(0)
    for layout in (Layout(), Layout(num_slices=2, slots_per_call=1 << 12)):
        data = algorithm.pack(ordered(SHORT), layout)
        state = jax.eval_shape(algorithm.init, key, data)._replace(parameters=TRUTH)
        found = jax.jit(algorithm.step)(key, state, data)[0].parameters
        for values, counts in zip(found[:3], (by_word.T + 0.5, firsts + 0.25, pairs + 0.25), strict=True):
            np.testing.assert_allclose(values, counts / counts.sum(-1, keepdims=True), atol=1e-5)


def test_a_planted_chain_is_found_from_short_and_long_documents():
    sample = KNOWN.sample(601, [20] * 600 + [5000])
    fitted = jt.fit(jt.HMM(3), ordered(np.split(sample.words, sample.offsets[1:-1])), num_threads=1)
    _, order, distances = jt.evaluation.match_topics(TRUTH.topics, fitted.topics)
    assert distances.max() < 0.05 and np.diff(fitted.history.objective).min() > -1e-5
    np.testing.assert_allclose(np.asarray(fitted.transitions)[order][:, order], TRUTH.transitions, atol=0.05)
    np.testing.assert_allclose(np.asarray(fitted.initial)[order], TRUTH.initial, atol=0.07)


def test_memory_follows_the_tokens():
    corpus = ordered([[1, 2, 3]] * 20_000 + [np.ones(100_000, int)])
    (fold,) = pack_sequences(corpus.sequences, 9, Layout(2)).folds
    counts = [bucket.blocks.counts for shard in fold for bucket in shard]
    assert sum(map(np.sum, counts)) == 160_000 and sum(map(np.size, counts)) < 2 * 160_000


def test_counts_are_refused():
    with pytest.raises(jt.InputError, match="order of the words"):
        jt.fit(jt.HMM(2), np.ones((3, 4)))
