import csv
import gzip
import json
import os

import numpy as np
import pytest
from scipy import sparse

import jaxtopics as jt
from jaxtopics.io import prepare as module
from jaxtopics.io.prepare import prepare
from jaxtopics.io.prepared import PreparedCorpus, shard_path

RNG = np.random.default_rng(0)
WORDS = [f"w{a}{b}" for a in "abcdefghij" for b in "klmnopqrst"]
TEXTS = ["The " + " ".join(WORDS[i % 100] for i in RNG.zipf(1.3, RNG.integers(0, 12))) for _ in range(300)]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(module, "BATCH_SIZE", 5000)
    monkeypatch.setattr(module, "SHARD_ENTRIES", 50)


def assert_same(prepared, corpus):
    loaded = prepared.load()
    assert loaded.vocabulary == corpus.vocabulary and (loaded.counts != corpus.counts).nnz == 0
    np.testing.assert_allclose(prepared.word_counts, corpus.counts.sum(0))


def test_files_counted_in_batches_by_two_processes_equal_the_whole(tmp_path):
    with open(tmp_path / "a.csv", "w", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *((f"00{row}", TEXTS[row]) for row in range(130))])
    with gzip.open(tmp_path / "b.jsonl.gz", "wt") as file:
        file.writelines(json.dumps({"id": f"00{row}", "text": TEXTS[row]}) + "\n" for row in range(130, 300))
    prepared = prepare([tmp_path / "a.csv", tmp_path / "b.jsonl.gz"], tmp_path / "corpus", num_workers=2)
    assert len(prepared.shards) > 4 and len(os.listdir(tmp_path / "corpus")) == len(prepared.shards) + 1
    assert_same(PreparedCorpus(tmp_path / "corpus"), whole := jt.Corpus.from_texts(TEXTS))
    assert [name for batch in prepared.batches(17) for name in batch.ids] == [
        f"00{row}" for row in range(300)
    ]
    sample = prepared.sample_documents(40)
    assert (sample.content.counts != whole.counts[list(map(int, sample.ids))]).nnz == 0
    assert prepared.tokenizer("The wak") == ["wak"]


def test_tokens_and_a_forgetful_tally_keep_exact_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MOST_CANDIDATES", 40)
    tokens = [text.split()[1:] for text in TEXTS]
    prepared = prepare([tokens], tmp_path / "corpus", max_words=5, max_share=1, num_workers=1)
    assert_same(prepared, jt.Corpus.from_tokens(tokens, max_words=5))


@pytest.mark.parametrize("scale", [1, 0.5, 10**10])
def test_counts_keep_their_columns_and_values(scale, tmp_path):
    counts = sparse.csr_array(RNG.poisson(0.3, (60, 9)) * scale)
    prepared = prepare([jt.Corpus.from_counts(counts[:25], WORDS[:9]), counts[25:]], tmp_path / "corpus")
    assert_same(prepared, whole := jt.Corpus.from_counts(counts, WORDS[:9]))
    assert_same(prepared.with_vocabulary(WORDS[12:3:-1]), whole.with_vocabulary(WORDS[12:3:-1]))


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        ([], "no documents"),
        ([["the", ""]], "No words are left"),
        ([np.ones((2, 3)), np.ones((2, 4))], "other columns"),
        ([np.ones((2, 3)), TEXTS], "mix counts and texts"),
        ([TEXTS, "absent.csv"], "absent.csv"),
    ],
)
def test_a_failure_leaves_the_older_corpus_whole(sources, cause, tmp_path):
    digest = prepare(np.eye(3), tmp_path / "corpus").digest
    with pytest.raises(jt.InputError, match=cause):
        prepare(sources, tmp_path / "corpus", overwrite=True, num_workers=1)
    assert os.listdir(tmp_path) == ["corpus"] and PreparedCorpus(tmp_path / "corpus").digest == digest


def test_only_a_prepared_corpus_is_replaced_and_only_when_told(tmp_path):
    prepare(np.eye(3), tmp_path / "corpus")
    with pytest.raises(jt.InputError, match="already holds"):
        prepare(np.eye(4), tmp_path / "corpus")
    assert len(prepare(np.eye(4), tmp_path / "corpus", overwrite=True)) == 4
    (tmp_path / "corpus/notes.txt").write_text("mine")
    with pytest.raises(jt.InputError, match="something other"):
        prepare(np.eye(4), tmp_path / "corpus", overwrite=True)


@pytest.mark.parametrize("place", [None, 15, 33], ids=["truncated", "offset", "word"])
def test_a_damaged_shard_is_refused(place, tmp_path):
    prepared = prepare(np.eye(3), tmp_path / "corpus")
    content = bytearray(shard_path(prepared.path, 0).read_bytes())
    content[slice(-1, None) if place is None else slice(place, place + 1)] = b"" if place is None else b"\x7f"
    shard_path(prepared.path, 0).write_bytes(content)
    with pytest.raises(jt.InputError, match=r"truncated|damaged"):
        prepared.load()


def test_zeroed_bytes_anywhere_in_a_shard_are_refused(tmp_path):
    jt.prepare([["apples and pears", "cars and trains"] * 10], tmp_path / "corpus")
    (shard,) = (tmp_path / "corpus").glob("shard-*")
    whole = shard.read_bytes()
    for place in np.flatnonzero(np.frombuffer(whole, np.uint8)):
        (other := tmp_path / "other").write_bytes(whole[:place] + b"\0" + whole[place + 1 :])
        shard.rename(tmp_path / f"kept-{place}")
        other.rename(shard)
        with pytest.raises(jt.InputError, match="damaged"):
            jt.PreparedCorpus(tmp_path / "corpus").load()
