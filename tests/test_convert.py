import jax
import numpy as np
import pytest
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer

import jaxtopics as jt
from jaxtopics import convert

pytestmark = pytest.mark.usefixtures("quick_compilation")

TRUTH = jt.random.sample_lda(
    jax.random.key(0), num_documents=60, num_words=20, num_topics=3, length=30, eta=0.2, keep_order=True
)
TOKENS = [[f"w{word}" for word in document] for document in TRUTH.words.reshape(60, 30)]


def assert_same_model(fitted, proportions):
    """The tools infer differently, but agree on average."""
    assert np.abs(fitted.transform(TOKENS) - proportions).mean() < 0.08
    assert np.sum(fitted.sizes) == pytest.approx(60 * 30, rel=0.02)


def test_scikit_learn_topics_come_with_the_vectorisers_words(tmp_path):
    texts, vectoriser = [" ".join(tokens) for tokens in TOKENS], CountVectorizer()
    peer = LatentDirichletAllocation(3, random_state=0)
    proportions = peer.fit_transform(vectoriser.fit_transform(texts))
    convert.from_sklearn(peer, vectoriser).save(tmp_path / "model.npz")
    fitted = jt.load(tmp_path / "model.npz")
    np.testing.assert_allclose(fitted.parameters.concentration, peer.components_, rtol=1e-5)
    assert_same_model(fitted, proportions)
    np.testing.assert_allclose(fitted.transform(texts), fitted.transform(TOKENS))


def test_gensim_corpora_and_topics():
    gensim = pytest.importorskip("gensim")
    dictionary = gensim.corpora.Dictionary(TOKENS)
    bags = [dictionary.doc2bow(tokens) for tokens in TOKENS]
    corpus = convert.from_gensim_corpus(iter([*bags, []]), dictionary)
    assert (
        corpus.counts != jt.Corpus.from_tokens([*TOKENS, []], vocabulary=corpus.vocabulary).counts
    ).nnz == 0
    peer = gensim.models.LdaModel(bags, 3, dictionary, passes=5, random_state=0)
    fitted = convert.from_gensim(peer)
    np.testing.assert_allclose(fitted.topics, peer.get_topics(), rtol=1e-5)
    assert fitted.top_words(3)[1] == [word for word, _ in peer.show_topic(1, 3)]
    gamma = peer.inference(bags)[0]
    assert_same_model(fitted, gamma / gamma.sum(1, keepdims=True))
    assert convert.from_gensim(gensim.models.LdaModel(bags, 3)).vocabulary is None


def test_tomotopy_topics():
    peer = pytest.importorskip("tomotopy").LDAModel(k=3, seed=0)
    for tokens in TOKENS:
        peer.add_doc(tokens)
    peer.train(100, workers=1)
    fitted = convert.from_tomotopy(peer)
    assert fitted.top_words(1)[2] == [word for word, _ in peer.get_topic_words(2, 1)]
    assert_same_model(fitted, np.array([document.get_topic_dist() for document in peer.docs]))


def test_pyldavis_saves_its_page_with_the_topics_in_order(tmp_path):
    pyldavis = pytest.importorskip("pyLDAvis")
    fitted = convert.from_topics(TRUTH.topics, [f"w{word}" for word in range(20)])
    arguments = convert.to_pyldavis(fitted, [*TOKENS, []])
    prepared = pyldavis.prepare(**arguments, R=5, n_jobs=1)
    pyldavis.save_html(prepared, str(tmp_path / "topics.html"))
    assert prepared.topic_coordinates["topics"].tolist() == prepared.topic_order == [1, 2, 3]
    shares = np.bincount(TRUTH.assignments) / len(TRUTH.assignments)
    np.testing.assert_allclose(prepared.topic_coordinates["Freq"] / 100, shares, atol=0.03)
    own_map = pyldavis.js_PCoA(arguments["topic_term_dists"])
    np.testing.assert_allclose(np.abs(prepared.topic_coordinates[["x", "y"]]), np.abs(own_map), atol=1e-6)


def test_a_tomotopy_hdp_loses_its_dead_topics():
    tomotopy = pytest.importorskip("tomotopy")
    model = tomotopy.HDPModel(initial_k=30, seed=1)
    for tokens in TOKENS:
        model.add_doc(tokens)
    model.train(100, workers=1)
    fitted = convert.from_tomotopy(model)
    assert fitted.num_topics == model.live_k < model.k and fitted.sizes.min() > 0
    assert fitted.sizes.sum() == model.num_words and fitted.alpha.sum() == pytest.approx(model.alpha)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: convert.from_topics(TRUTH.topics, ["one"]), "20 columns, but the vocabulary has 1"),
        (lambda: convert.from_topics(-TRUTH.topics), "negative"),
        (lambda: convert.from_topics(TRUTH.topics, alpha=[1, 2]), r"alpha has shape \(2,\)"),
        (lambda: convert.from_sklearn(LatentDirichletAllocation()), "a fitted"),
        (lambda: convert.from_gensim("model"), "trained gensim"),
        (lambda: convert.from_tomotopy("model"), "trained tomotopy"),
        (lambda: convert.from_gensim_corpus([["some", "words"]]), r"Row 0 .* \(word id, count\)"),
        (lambda: convert.from_gensim_corpus([[], [(2, 1)]], {0: "a", 1: "b"}), "Row 1 has the word id 2"),
        (lambda: convert.from_gensim_corpus([[(2, 1)]], {0: "a", 2: "b"}), "no word with the id 1"),
        (lambda: convert.from_gensim_corpus([[]]), "no words"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(jt.InputError, match=message):
        call()
