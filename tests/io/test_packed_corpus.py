import numpy as np
import pytest
from scipy import sparse

import jaxtopics as jt
from jaxtopics.layout.packing import Layout
from jaxtopics.layout.streams import Stream


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    return sparse.csr_array(rng.poisson(rng.choice([0, 0.02, 2], (300, 1), p=[0.1, 0.8, 0.1]), (300, 900)))


@pytest.mark.parametrize("scale", [1, 0.25])
@pytest.mark.parametrize("layout", [Layout(3), Layout(2, 1024)])
def test_the_parts_of_all_hosts_hold_each_document_once(counts, scale, layout, tmp_path):
    corpus = jt.prepare([scale * counts[:120], scale * counts[120:]], tmp_path / "corpus", packed=True)
    found, documents = np.zeros((301, 900)), [set(), set(), set()]
    for stream in (Stream(corpus, 3, host, 2) for host in range(2)):
        for part in range(3):
            parts = range(part, part + 1)
            for fold in stream.batches(parts, map(stream.read, stream.chunks(parts)), layout):
                for words, values, rows in (bucket.blocks for (bucket,) in fold):
                    np.add.at(found, (rows[..., None], words), values)
                    documents[part] |= set(rows[rows >= 0].tolist())
    np.testing.assert_array_equal(found[:-1], scale * counts.toarray())
    assert stream.documents == list(map(len, documents)) and sum(stream.documents) == 300


def test_a_streamed_fit_counts_every_token(counts, tmp_path, quick_compilation):
    corpus = jt.prepare(counts, tmp_path / "corpus", packed=True)
    fitted = jt.fit(jt.Unigram(1e-4), corpus, stream=True)
    assert corpus.is_packed
    np.testing.assert_allclose(fitted.topics[0], counts.sum(0) / counts.sum(), rtol=1e-3)


def test_another_vocabulary_reads_the_rows(tmp_path):
    corpus = jt.prepare(
        [[["a", "b"], ["b", "c"]]], tmp_path / "corpus", packed=True, min_documents=1, max_share=1
    )
    assert corpus.with_vocabulary(corpus.vocabulary).is_packed
    assert not corpus.with_vocabulary(["c", "a"]).is_packed


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-4], lambda data: data[:99] + b"\xff" + data[100:], lambda _: b""]
)
def test_damaged_blocks_are_refused_and_can_be_prepared_again(counts, damage, tmp_path):
    corpus = jt.prepare(counts, tmp_path / "corpus", packed=True)
    file = corpus.path / "blocks-000000.bin"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(jt.InputError, match="prepare the corpus again"):
        Stream(corpus, 2)
    assert not jt.prepare(counts, corpus.path, overwrite=True).is_packed and not file.exists()
