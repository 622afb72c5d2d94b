from collections import Counter

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from jax.experimental.sparse import BCOO
from scipy import sparse

from jaxtopics import limits
from jaxtopics.corpus.corpus import Corpus
from jaxtopics.corpus.duplicates import find_duplicates
from jaxtopics.io.as_corpus import as_corpus
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.types import InputError

COUNTS = np.array([[2, 0, 1], [0, 0, 0], [0, 1, 1]])
WORDS = ("cat", "dog", "fish")
TEXTS = ["Fish, the cat and a cat", None, "dog fish"]
TOKENS = [["fish", "cat", "cat"], [], ["dog", "fish"]]
PADDED = np.array([2, 1, 1, 1, 9]), np.array([[0, 0], [0, 2], [2, 1], [2, 2], [3, 3]])


@pytest.mark.parametrize(
    "make",
    [
        lambda: COUNTS.astype(np.uint8),
        lambda: COUNTS.astype(float).tolist(),
        lambda: sparse.csc_matrix(COUNTS),
        lambda: sparse.dok_array(COUNTS),
        lambda: list(sparse.csr_matrix(COUNTS)),
        lambda: jnp.asarray(COUNTS.astype(jnp.bfloat16)),
        lambda: BCOO(PADDED, shape=(3, 3)),
        lambda: [[2, 0, 0], [], np.array([1, 2], np.uint8)],
        lambda: TOKENS,
        lambda: (iter(tokens) for tokens in TOKENS),
        lambda: pd.Series(TOKENS),
        lambda: iter(TEXTS),
        lambda: np.array([text or "" for text in TEXTS]),
        lambda: pd.Series(TEXTS),
        lambda: pd.Series(TEXTS, dtype="string"),
        lambda: pl.Series(TEXTS),
        lambda: pa.chunked_array([TEXTS]),
        lambda: {"n": [1, 2, 3], "text": TEXTS},
        lambda: [{"text": text} for text in TEXTS],
        lambda: pd.DataFrame({"n": [1, 2, 3], "notes": TEXTS}),
        lambda: pl.DataFrame({"tokens": TOKENS}),
        lambda: pa.table({"text": TEXTS}),
        lambda: pd.DataFrame(COUNTS, columns=WORDS),
        lambda: pl.DataFrame(COUNTS, schema=WORDS, orient="row"),
        lambda: pa.table(dict(zip(WORDS, COUNTS.T, strict=True))),
    ],
)
def test_every_kind_of_input_gives_the_same_counts(make):
    for corpus in (as_corpus(make()), as_corpus(make(), vocabulary=WORDS)):
        assert isinstance(corpus.counts, sparse.csr_array) and corpus.counts.has_canonical_format
        np.testing.assert_array_equal(corpus.counts.toarray(), COUNTS)
        assert corpus.vocabulary in (None, WORDS)
        assert corpus.lengths.tolist() == [3, 0, 2] and corpus.num_tokens == 5


def test_the_users_matrix_is_shared_when_clean_and_untouched_when_not():
    clean = sparse.csr_array(COUNTS)
    assert np.shares_memory(Corpus.from_counts(clean).counts.data, clean.data)
    messy = sparse.csr_matrix(([1, 0, 2, 3], [2, 1, 0, 2], [0, 4]), shape=(1, 4))
    counts = Corpus.from_counts(messy).counts
    assert (counts.indices.tolist(), counts.data.tolist(), counts.shape) == ([0, 2], [2, 4], (1, 4))
    assert (messy.indices.tolist(), messy.data.tolist()) == ([2, 1, 0, 2], [1, 0, 2, 3])


def test_totals_are_exact_past_float32_and_int32():
    assert Corpus.from_counts(np.array([[2**24, 1, 1]], np.float32)).num_tokens == 2**24 + 2
    assert Corpus.from_counts(np.full((1, 3), 2**30, np.int32)).num_tokens == 3 * 2**30


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.array([[1, 0], [0, 0], [0, -1]]), {}, "row 2 has -1 in column 1"),
        (np.array([[1, 0], [np.nan, 0]]), {}, "row 1 has nan"),
        (np.array([[np.inf, 0]]), {}, "row 0 has inf"),
        (np.ones(3), {}, r"shape \(3,\)"),
        (np.ones((2, 2), complex), {}, "real numbers"),
        (np.zeros((2, 2)), {}, "no words"),
        (sparse.csr_array(([1], [5], [0, 1]), shape=(1, 3)), {}, "id 5.*3 words"),
        (sparse.coo_array((10**12, 2)), {}, "limit"),
        (COUNTS, {"num_words": 4}, "3 columns.*4 words"),
        (COUNTS, {"vocabulary": ["a", "b"]}, "3 columns.*2 words"),
        (COUNTS, {"vocabulary": ["a", "b", "a"]}, "'a' 2 times"),
        (COUNTS, {"keep_order": True}, "order of the words"),
        ([[0], [1, 7]], {"num_words": 7}, "Row 1 has the word id 7.*7 words"),
        ([[0], [1, -1]], {}, "id -1"),
        ([[0], [1, 10**15]], {}, "limit"),
        ([[0, 1], [1, 2]], {}, "counts or word ids"),
        ([["cat", 1]], {}, "all strings"),
        ([[1], ["cat", "dog"]], {}, "all strings"),
        ([[(0, 2), (1, 1)]], {}, "all strings"),
        ([["cat"], "dog"], {}, "row 1"),
        (["cat", 3], {}, "row 1"),
        (["the of", ""], {}, "No words are left"),
        (["cat"], {"num_words": 3}, "without a vocabulary"),
        ([], {}, "no documents"),
        (None, {}, "Expected counts"),
        ("absent.csv", {}, "no file"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(InputError, match=message):
        as_corpus(data, **options)


def test_normalised_rows_warn_and_other_fractions_do_not(recwarn):
    Corpus.from_counts(COUNTS / 4)
    Corpus.from_counts(np.eye(3))
    assert not recwarn
    for norms in ([3, 1, 2], np.sqrt([5, 1, 2])):
        with pytest.warns(UserWarning, match="look normalised"):
            Corpus.from_counts(COUNTS / np.c_[norms])


def test_new_documents_get_a_models_columns():
    fitted = as_corpus(TEXTS)
    model = {"vocabulary": fitted.vocabulary, "tokenizer": fitted.tokenizer, "num_words": 3}
    texts = ["The ant, the FISH, a zebra and a dog", "zebra"]
    for data in (texts, Corpus.from_texts(texts, keep_order=True)):
        corpus = as_corpus(data, **model, keep_order=True)
        assert corpus.counts.toarray().tolist() == [[0, 1, 1], [0, 0, 0]]
        assert corpus.unseen.tolist() == [2, 1] and corpus.sequences.words.tolist() == [2, 1]
    for one in ("dog", np.array([0, 1, 0])):
        assert as_corpus(one, **model).counts.toarray().tolist() == [[0, 1, 0]]
    assert as_corpus([], **model).counts.shape == (0, 3)
    assert as_corpus([[]], num_words=3).counts.shape == (1, 3)


def test_adjacency_breaks_at_punctuation_dropped_words_and_documents():
    texts = ["cat dog, fish the cat rare dog fish", "", "dog cat fish"]
    for corpus in (
        Corpus.from_texts(texts, min_documents=2, keep_order=True),
        Corpus.from_texts(texts, vocabulary=WORDS, keep_order=True),
    ):
        assert corpus.sequences.words.tolist() == [0, 1, 2, 0, 1, 2, 1, 0, 2]
        assert corpus.sequences.adjacent.tolist() == [0, 1, 0, 0, 0, 1, 0, 1, 1]
        assert corpus.sequences.offsets.tolist() == [0, 6, 6, 9] and corpus.unseen.tolist() == [1, 0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_counts_and_selected_rows_agree_with_a_counter(seed):
    random = np.random.default_rng(seed)
    documents = [[f"w{w}" for w in random.zipf(1.5, random.integers(9))] for _ in range(60)]
    spread = Counter(word for document in documents for word in set(document))
    rows = random.integers(-60, 60, 40)
    corpus = Corpus.from_tokens(documents, min_documents=2, max_share=0.5, keep_order=True)[rows]
    assert corpus.vocabulary == tuple(sorted(word for word in spread if 2 <= spread[word] <= 30))
    ordered = np.split(corpus.sequences.words, corpus.sequences.offsets[1:-1])
    for row, counts, words, unseen in zip(rows, corpus.counts.toarray(), ordered, corpus.unseen, strict=True):
        assert counts.tolist() == [documents[row].count(word) for word in corpus.vocabulary]
        assert [corpus.vocabulary[w] for w in words] == [w for w in documents[row] if w in corpus.vocabulary]
        assert unseen == len(documents[row]) - len(words)


def test_automatic_limits_prune_large_corpora_and_spare_the_rest():
    texts = [f"the everywhere common once{i} " + f"topic{i % 4} " * 8 for i in range(100)]
    assert Corpus.from_texts(texts).vocabulary == ("topic0", "topic1", "topic2", "topic3")
    assert "the" in Corpus.from_texts(texts, tokenizer=Tokenizer(stop_words=None)).vocabulary
    assert Corpus.from_texts(texts[:2]).num_words == 5
    assert Corpus.from_texts([f"common word{i}" for i in range(200)]).num_words == 201
    assert Corpus.from_texts(["cat cat dog fish fish"], max_words=2).vocabulary == ("cat", "fish")
    with pytest.raises(InputError, match="at least 3"):
        Corpus.from_texts(TEXTS, min_documents=3)


def test_limits_are_named(monkeypatch):
    limits.check_topic_matrix(1000, 1_000_000)
    with pytest.raises(InputError, match="past the limit of 2,147,483,647"):
        limits.check_topic_matrix(100_000, 100_000)
    monkeypatch.setattr(limits, "MAX_DOCUMENT_CHARACTERS", 10)
    with pytest.raises(InputError, match="row 0 is past the limit of 10"):
        as_corpus(TEXTS)


def test_duplicates():
    texts = ["Cat dog", "", "cat  DOG ", "", "dog cat http://t.co/x", "fish"]
    assert find_duplicates(texts).tolist() == [0, 0, 1, 0, 0, 0]
    assert find_duplicates(as_corpus(texts)).tolist() == [0, 0, 1, 0, 1, 0]
