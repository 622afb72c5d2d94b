import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import io, sparse

from jaxtopics.data.corpus import Corpus, as_corpus
from jaxtopics.data.count_formats import write_counts
from jaxtopics.data.documents import read_documents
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
