import gzip
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer

from jaxtopics.corpus.corpus import Corpus
from jaxtopics.io.as_corpus import as_corpus
from jaxtopics.io.documents import read_documents
from jaxtopics.io.readers.count_formats import write_counts
from jaxtopics.types import InputError

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=6)
MATRICES = arrays(np.int64, SHAPES, elements=st.sampled_from([1, 0, 0, 3, 2**40])) | arrays(
    np.float64, SHAPES, elements=st.floats(1e-9, 1e18) | st.just(0.0)
)
pytestmark = pytest.mark.filterwarnings("ignore:The rows look normalised", "ignore:The words are from")


def write(path, matrix, words=None):
    if path.suffix != ".vw":
        return write_counts(path, Corpus.from_counts(matrix, words))
    lines = [
        "|" + "".join(f" {w}:{count}" for w, count in enumerate(row) if count) for row in matrix.tolist()
    ]
    path.write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize("name", ["a.ldac", "a.uci", "a.mtx", "a.ldac.gz", "a.vw"])
@seeded
@given(matrix=MATRICES)
def test_a_round_trip_is_exact(tmp_path_factory, name, matrix):
    path = tmp_path_factory.mktemp("counts") / name
    words = tuple(f"wörd {column}" for column in range(matrix.shape[1]))
    write(path, matrix, words)
    corpus = read_documents(path, vocabulary=words if name == "a.vw" else None).content
    assert corpus.counts.toarray().tolist() == matrix.tolist() and corpus.vocabulary == words


@pytest.mark.parametrize(("name", "header"), [("a.ldac", 0), ("a.uci", 3), ("a.vw", 0), ("a.mtx", 2)])
@seeded
@given(
    matrix=MATRICES.filter(np.any),
    place=st.integers(0, 99),
    count=st.sampled_from(["x", "-1", "", "nan", "1:2", "2,5"]),
)
def test_a_damaged_count_is_reported_with_its_line(tmp_path_factory, name, header, matrix, place, count):
    path = tmp_path_factory.mktemp("counts") / name
    write(path, matrix)
    lines = path.read_text().splitlines()
    mark = " " if header else ":"
    with_counts = [row for row in range(header, len(lines)) if mark in lines[row]]
    row = with_counts[place % len(with_counts)]
    lines[row] = "\n" + lines[row].rpartition(mark)[0] + mark + count  # blank lines are numbered too
    path.write_text("\n".join(lines))
    with pytest.raises(InputError, match=f"line {row + 2}:"):
        read_documents(path)


MATRIX_MARKET = "%%MatrixMarket matrix coordinate integer general\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ldac", "1 0:1\n3 0:1 1:1\n", "line 2: it announces 3 words, but lists 2"),
        ("a.ldac", "1 999999999999:1\n", "line 1: .*limit"),
        ("a.ldac", "", "no documents"),
        ("a.uci", "2\n2\n", "line 3"),
        ("a.uci", "2\n2\n3\n1 1 1\n", "line 3: it announces 3 entries"),
        ("a.uci", "2\n2\n2\n1 1 1\n1 0 1\n", "line 5: .*word from 1 to 2"),
        ("a.uci", "999999999999\n2\n1\n1 1 1\n", "limit"),
        ("a.uci", "999999999\n2\n1\n1 1 1\n", "limit"),
        ("a.uci", "999999999\n2\n999999999\n1 1 1\n", "announces"),
        ("a.uci", "2\n999999999999\n1\n1 1 1\n", "limit"),
        ("a.mtx", MATRIX_MARKET + "999999999 2 1\n1 1 1\n", "limit"),
        ("a.mtx", MATRIX_MARKET + "2 2 999999999999\n1 1 1\n", "announces"),
        ("a.mtx", MATRIX_MARKET + "2 2 1\n3 1 1\n", "line 3"),
        ("a.vw", "| cat\ndog\n", "line 2"),
        ("a.npz", "not an archive", "not a SciPy"),
    ],
)
def test_bad_files(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_documents(tmp_path / name)


def test_files_that_scipy_writes_and_reads(tmp_path):
    symmetric = np.array([[0, 2], [2, 1]])
    sparse.save_npz(tmp_path / "a.npz", sparse.csc_matrix(symmetric))
    io.mmwrite(tmp_path / "sparse.mtx", sparse.coo_array(symmetric))
    io.mmwrite(tmp_path / "dense.mtx", symmetric)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(as_corpus(path).counts.toarray(), symmetric)
    write_counts(tmp_path / "ours.mtx", Corpus.from_counts([[0, 2.5, 0]]))
    assert io.mmread(tmp_path / "ours.mtx", spmatrix=False).toarray().tolist() == [[0, 2.5, 0]]


def test_format_and_vocabulary_are_found_under_their_usual_names(tmp_path):
    files = {
        "docword.kos.txt": "2\r\n3\r\n2\r\n1 1 2\r\n2 2 1\r\n",
        "vocab.kos.txt": "\ufeffcat\r\ndog\r\nfish\r\n",
        "ap.dat": "1 0:2\n1 1:1\n",
        "vocab.txt": "cat\ndog\nfish",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content.encode())
    for name in ("docword.kos.txt", "ap.dat"):
        corpus = as_corpus(tmp_path / name)
        assert corpus.counts.toarray().tolist() == [[2, 0, 0], [0, 1, 0]]
        assert corpus.vocabulary == ("cat", "dog", "fish")
    with pytest.raises(InputError, match=r"line 2: .*id 1, but the vocabulary has 1"):
        read_documents(tmp_path / "ap.dat", vocabulary=["cat"])


def test_vowpal_wabbit_tags_labels_and_namespaces(tmp_path):
    (tmp_path / "a.vw").write_text("1 '007 |title:2 cat |body dog:3 cat\n-1 b| dog\n")
    documents = read_documents(tmp_path / "a.vw")
    assert (documents.ids, documents.columns) == (["007", "b"], {"label": ["1", "-1"]})
    assert documents.content.vocabulary == ("cat", "dog")
    assert documents.content.counts.toarray().tolist() == [[3, 3], [0, 1]]


def test_bigartm_has_words_before_its_first_bar(read):
    documents = read(
        "a.vw", "d1 pear plum:10 |author Ann Lee\nd2 plum\nd3 |@default_class fig:2 |author Bo\n"
    )
    assert documents.ids == ["d1", "d2", "d3"] and documents.columns == {"author": ["Ann Lee", "", "Bo"]}
    assert documents.content.vocabulary == ("pear", "plum", "fig")
    assert documents.content.counts.toarray().tolist() == [[1, 10, 0], [0, 1, 0], [0, 0, 2]]


@pytest.mark.parametrize("zero_based", [True, False])
@pytest.mark.parametrize("name", ["a.svmlight", "a.txt"])
def test_svmlight_as_scikit_learn_writes_it(tmp_path, name, zero_based):
    matrix = np.random.default_rng(0).poisson(0.7, (30, 8))
    labels = np.arange(30) % 3
    dump_svmlight_file(
        matrix, labels, str(tmp_path / name), zero_based=zero_based, comment="ours", query_id=labels
    )
    documents = read_documents(tmp_path / name, num_words=8)
    np.testing.assert_array_equal(documents.content.counts.toarray(), matrix)
    assert documents.columns == {"label": list(map(str, labels))}


def test_svmlight_with_words_or_with_doubtful_ids(read):
    corpus = read("a.dat", "farm\tcow:40 #hay:1\nsea\tcod:2\n").content
    assert corpus.vocabulary == ("cow", "#hay", "cod") and corpus.lengths.tolist() == [41, 2]
    with pytest.raises(InputError, match="svmlight-0"):
        read("a.svm", "1 1:5\n", num_words=3)
    assert read("a.svm", "1 1:5\n", num_words=3, format="svmlight-1").content.counts.toarray().tolist() == [
        [5, 0, 0]
    ]


def test_words_as_rows(tmp_path):
    matrix = np.array([[1, 0, 2], [0, 3, 4]])
    io.mmwrite(path := tmp_path / "a.mtx", sparse.coo_array(matrix.T))
    for options in ({"transpose": True}, {"vocabulary": list("abc")}, {"num_words": 3}):
        np.testing.assert_array_equal(read_documents(path, **options).content.counts.toarray(), matrix)
    assert len(read_documents(path)) == len(read_documents(path, vocabulary=list("ab"))) == 3
    (tmp_path / "vocab.txt").write_text("a\nb\nc\n")
    assert "transposed" in read_documents(path).notes[0]


@pytest.mark.parametrize(("prefix", "packed"), [("", ""), ("GSM1_", ".gz")])
def test_cells_of_10x_genomics(tmp_path, prefix, packed):
    features = "E1\tTP53\tGene Expression\nE2\tY\tGene Expression\nA1\tCD3\tAntibody Capture\nE3\tY\tGene Expression\n"
    files = {
        "features.tsv": features,
        "barcodes.tsv": "AAC-1\nGGT-1\n",
        "matrix.mtx": MATRIX_MARKET + "4 2 3\n1 1 5\n3 1 900\n4 2 7\n",
    }
    for name, content in files.items():
        (tmp_path / f"{prefix}{name}{packed}").write_bytes(
            (gzip.compress if packed else bytes)(content.encode())
        )
    for path in tmp_path, tmp_path / f"{prefix}matrix.mtx{packed}":
        documents = read_documents(path)
        assert documents.ids == ["AAC-1", "GGT-1"] and documents.content.vocabulary == (
            "TP53",
            "Y_E2",
            "Y_E3",
        )
        assert documents.content.counts.toarray().tolist() == [[5, 0, 0], [0, 0, 7]]
        assert "Antibody Capture" in documents.notes[0]
    (tmp_path / f"{prefix}barcodes.tsv{packed}").write_text("AAC-1\n")
    with pytest.raises(InputError, match="1 cells"):
        read_documents(tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_tf_idf_is_noticed_whatever_its_scale(seed):
    rng = np.random.default_rng(seed)
    counts = sparse.csr_array(rng.poisson(rng.uniform(2, 12, (200, 1)) / np.arange(1, 401)))
    weights = TfidfTransformer(norm=None, sublinear_tf=seed % 2 == 1).fit_transform(counts)
    per_token = sparse.diags_array(100 / np.maximum(counts.sum(axis=1), 1))
    for weighted in weights, per_token @ weights:
        with pytest.warns(UserWarning, match="tf-idf"):
            Corpus.from_counts(weighted)
    with warnings.catch_warnings(action="error"):
        for fractional in counts * 0.3, per_token @ counts, counts.log1p(), counts * rng.random(counts.shape):
            Corpus.from_counts(fractional)
