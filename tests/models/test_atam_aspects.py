import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.io.phrase_lists import as_phrases, has_several_words
from jaxtopics.models.atam.aspects import find_patterns, mark

SYMPTOMS = ["Back Pain", "cough", "shortness of breath", "dry mouth", "left ear ache"]
TREATMENTS = ["cough syrup", "ortho-tri-cyclen", "aspirin"]


def marks(corpus, symptoms=SYMPTOMS, treatments=TREATMENTS, kept=None):
    """For each document, its symptom tokens and its treatment tokens, sorted."""
    counts = mark(corpus, find_patterns(symptoms, treatments, corpus)[0], kept).toarray()
    by_aspect = counts.reshape(len(corpus), 3, -1)
    if kept is None:
        np.testing.assert_array_equal(by_aspect.sum(1), corpus.counts.toarray())
    return [tuple(" ".join(np.repeat(corpus.vocabulary, row)) for row in rows[1:]) for rows in by_aspect]


def test_a_phrase_marks_its_words_only_where_it_occurs():
    expected = {
        "BACK PAIN came back": ("back pain", ""),
        "a dry day; mouth dry": ("", ""),
        "it was dry. Mouth wash": ("", ""),
        "Shortness of breath, shortness": ("breath shortness", ""),
        "cough syrup for my cough": ("cough", "cough syrup"),
        "Ortho Tri-Cyclen and ortho tri cyclen": ("", "cyclen cyclen ortho ortho tri tri"),
        "ortho-tri-cyclen": ("", "cyclen ortho tri"),
        "": ("", ""),
        "my back": ("", ""),
        "pain and aspirin, dry": ("", "aspirin"),
    }
    corpus = jt.Corpus.from_texts(list(expected), tokenizer=jt.Tokenizer("en"), keep_order=True)
    assert marks(corpus) == list(expected.values())
    assert find_patterns(SYMPTOMS, TREATMENTS, corpus)[1] == ("left ear ache",)


def test_marks_agree_with_a_plain_search():
    rng = np.random.default_rng(0)
    documents = [list(rng.choice(list("abcd"), rng.integers(12))) for _ in range(60)]
    lists = [[" ".join(rng.choice(list("abcd"), size)) for size in (2, 2, 3, 3, 3, 4, 4)] for _ in range(2)]
    lists[0].append("d")
    phrases = sorted((len(text.split()), y, text.split()) for y in (0, 1) for text in lists[y])
    expected = []
    for words in documents:
        aspects = np.full(len(words), -1)
        for length, aspect, phrase in phrases:
            for start in range(len(words)):
                if words[start : start + length] == phrase:
                    aspects[start : start + length] = aspect
        expected.append(tuple(" ".join(sorted(np.array(words, str)[aspects == y])) for y in (0, 1)))
    assert marks(jt.Corpus.from_tokens(documents, keep_order=True), *lists) == expected


def test_phrases_are_spelled_as_the_texts_are():
    stemmed = jt.Corpus.from_texts(["dry mouths"], tokenizer=jt.Tokenizer("en", stem=True), keep_order=True)
    assert marks(stemmed) == [("dri mouth", "")]
    counts = jt.Corpus.from_counts(np.array([[1, 2, 1, 1]]), ["back pain", "cough", "dry_mouth", "rain"])
    assert marks(counts, treatments=[3]) == [("back pain cough cough dry_mouth", "rain")]


def test_a_kept_token_keeps_the_mark_of_its_phrase():
    corpus = jt.Corpus.from_tokens([["dry", "mouth"], ["cough", "aspirin"]], keep_order=True)
    assert marks(corpus, kept=np.array([True, False, False, True])) == [("dry", ""), ("", "aspirin")]


def test_a_list_is_read_as_people_save_it(tmp_path):
    path = tmp_path / "symptoms.txt"
    path.write_bytes("\ufeffdry  mouth \r\n\r\ncough\r\ncough".encode())
    assert as_phrases("symptoms", path) == as_phrases("symptoms", ["dry mouth", None, "cough"])
    assert list(map(has_several_words, ["cough", "dry_mouth", "a-fib", "dry mouth", 3])) == [0, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("value", "message"), [("cough", "no file"), (3, "list of phrases"), ([["a"]], "holds")]
)
def test_bad_lists_are_refused(value, message):
    with pytest.raises(jt.InputError, match=message):
        as_phrases("symptoms", value)
