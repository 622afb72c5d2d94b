import json
import pickle
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxtopics.corpus.corpus import Corpus
from jaxtopics.text import languages, segmenters
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.text.vocabulary import GrowingIndex
from jaxtopics.types import InputError

ENGLISH = "The war is over, and no man has to die for it in the hat shop."
GERMAN = "Die Katze war mit dem Hund in der Küche, und man hat sie nicht gesehen."
SPANISH = "El perro de la casa y los gatos que están en el jardín con una niña."


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("en", "The School's fire bill isn’t O'Brien’s.", "school fire bill o'brien"),
        ("en", "RT @WHO: #Ebola &amp; H1N1 (http://t.co/a?b=c) 😷 pic.twitter.com/X www.a.int", "ebola h1n1"),
        ("en", "mail ann.lee@example.org<br />or cnn.com today", "mail today"),
        (
            "en",
            "U.S. anti-trust/merger rules_v2 cost $1,200 in 1980s",
            "u.s. anti trust merger rules v2 cost",
        ),
        ("en", "CAFÉ cafe\u0301 ｃａｆé ﬁnal hy\xadphen \ufeffstart", "café café café final hyphen start"),
        ("en", "\x1b[31mred\x1b\0blue " + "x" * 65, "red blue"),
        ("fr", "L'hôpital qu'Émile dirige", "hôpital émile dirige"),
        ("de", "Die Straße", "straße"),
        ("ru", "Война и жизнь в России", "война жизнь россии"),
        ("tr", "İSTANBUL'da IRMAK", "istanbul ırmak"),
        ("el", "Ο ΚΟΣΜΟΣ", "κοσμος"),
        ("ro", "şi ştiinţa", "știința"),
        ("ar", "الْمَدْرَسَة في المدرسة", "المدرسة المدرسة"),
        ("hi", "भारत की राजधानी दिल्ली है।", "भारत राजधानी दिल्ली"),
        ("zh", "学生在大学学习Python和历史。", "学生 大学 学习 python 历史"),
        ("ja", "東京の大学でコンピューターを勉強", "東京 大学 コンピューター 勉強"),
        ("th", "โรงเรียนและแม่น้ำ", "โรงเรียน แม่น้ำ"),
    ],
)
def test_words(language, text, words):
    assert Tokenizer(language)(text) == words.split()
    assert Tokenizer(language)(unicodedata.normalize("NFD", text)) == words.split()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"stop_words": None}, "the cafés opened"),
        ({"stop_words": ["OPENED"]}, "the cafés"),
        ({"extra_stop_words": ["Cafés"]}, "opened"),
        ({"stem": True, "strip_accents": True}, "cafe open"),
        ({"keep_numbers": True, "keep_mentions": True, "min_length": 1}, "20 cafés opened @ann x"),
        ({"split": str.split, "stop_words": ["x"]}, "The 20 cafés opened, @Ann"),
    ],
)
def test_options(options, words):
    assert Tokenizer(**options)("The 20 cafés opened, @Ann x") == words.split()


def test_each_document_of_a_mixed_corpus_loses_only_its_own_stop_words():
    tokenizer = Tokenizer().adapted_to([ENGLISH, GERMAN, GERMAN, SPANISH] * 300)
    assert tokenizer.languages[0] == "de" and set(tokenizer.languages) == {"de", "en", "es"}
    assert tokenizer(ENGLISH) == ["war", "man", "die", "hat", "shop"]
    assert tokenizer(GERMAN) == ["katze", "hund", "küche", "gesehen"]


def test_one_language_is_found_alone():
    assert Tokenizer().adapted_to([SPANISH] * 3).languages == ("es",)
    assert Tokenizer().adapted_to(["cat dog", "", "Los Angeles van"]).languages == ("en",)


def test_settings_survive_a_change_of_the_stop_lists(monkeypatch):
    tokenizer = Tokenizer(["en", "de"], stem=True, extra_stop_words={"shop"}, phrases=[{("hat", "stand")}])
    texts = [ENGLISH, GERMAN, "the hat stands"]
    expected = [tokenizer(text) for text in texts]
    stored = json.loads(json.dumps(tokenizer.to_settings()))
    assert pickle.loads(pickle.dumps(tokenizer))(GERMAN) == expected[1]
    monkeypatch.setattr(languages, "stop_words", lambda language: frozenset())
    loaded = Tokenizer.from_settings(stored)
    assert [loaded(text) for text in texts] == expected and expected[2] == ["hat_stand"]
    assert loaded.to_settings() == stored


def test_a_function_is_not_silently_replaced_after_loading():
    loaded = Tokenizer.from_settings(Tokenizer(split=str.split).to_settings())
    with pytest.raises(InputError, match="cannot be saved"):
        loaded("some text")
    assert loaded.to_settings()["split"] is True


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Tokenizer("klingon"), "Unknown language"),
        (lambda: Tokenizer(stop_words="english"), "not one string"),
        (lambda: Tokenizer(split=str.lower)("text"), "list of strings"),
        (lambda: Tokenizer.from_settings({"split": False, "future": 1}), "newer release"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_spans_point_into_the_original_text():
    text = "İİ  The ﬁnal\nSoviet  Union's #end, 𠀀学习历史"
    spans = Tokenizer("en", phrases=[{("soviet", "union")}]).spans(text)
    assert [text[start:end] for _, start, end in spans] == [
        "İİ",
        "ﬁnal",
        "Soviet  Union's",
        "end",
        "学习",
        "历史",
    ]
    own = Tokenizer(split=lambda text: ["cat", "bird", "dog"])
    assert own.spans("Cats, dogs") == [("cat", 0, 3), ("bird", 3, 3), ("dog", 6, 9)]


PIECES = [
    "the",
    "red",
    "Fox",
    "'s",
    " ",
    "\n",
    ",",
    "é",
    "\u0301",
    "学生",
    "น้ำ",
    "http://",
    "@",
    "#",
    "7",
    ".",
    "(",
    "www",
    ";",
    "a",
    "𠀀",
]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join))
def test_spans_are_the_tokens_in_order(text):
    tokenizer = Tokenizer("en", phrases=[{("red", "fox")}])
    spans = tokenizer.spans(text)
    assert [span.word for span in spans] == tokenizer(text)
    bounds = [0, *(bound for span in spans for bound in span[1:]), len(text)]
    assert bounds == sorted(bounds)


def test_the_bulk_path_and_its_short_cuts_agree_with_the_rules():
    random = np.random.default_rng(0)
    pieces = [
        *PIECES,
        *["--", "-", "-", "'", ")", "$", "!", "&", ":", "b", "com", "U.S.", "der", "die"],
        " ",
        " ",
    ]
    texts = ["".join(random.choice(pieces, 12)) for _ in range(3000)]
    tokenizer, index = Tokenizer(["en", "de"]), GrowingIndex()
    bulk = tokenizer.encode(texts, index)
    ruled = [[span.word for span in tokenizer._rules_for(text).spans(text)] for text in texts]
    np.testing.assert_array_equal(bulk, index.encode(ruled))


def test_phrases_are_found_and_applied_to_new_text():
    texts = [f"w{i} Soviet Union v{i}, salt, pepper, bread and butter. New York City x{i}" for i in range(8)]
    corpus = Corpus.from_texts(texts, phrases=True, min_documents=2)
    assert corpus.vocabulary == ("bread", "butter", "new_york_city", "pepper", "salt", "soviet_union")
    assert corpus.tokenizer("the soviet union; soviet, union") == ["soviet_union", "soviet", "union"]
    assert corpus.tokenizer.term("New York City") == "new_york_city"


def test_pieces_of_foreign_names_in_thai_are_dropped():
    assert Tokenizer("th", stop_words=None)("อร์ โน ยา เซลล์ โลก") == ["ยา", "เซลล์", "โลก"]


UNSPACED = [
    ("zh", "疫情让房价和医保成为互联网的话题，猫在喝茶。", "疫情 房价 医保 互联网 话题 猫", "的 和 让 在"),
    (
        "ja",
        "猫が水を飲まなかったので、車で病院へ行ってきました。",
        "猫 水 車 病院",
        "が を した って ので なかっ",
    ),
    (
        "ko",
        "학교가 멀어서 학교에서 물을 마시고 밥을 먹는다 그리고 집에 간다",
        "학교 물 밥 집",
        "학교가 학교에서 물을 그리고 을",
    ),
    ("th", "งูและปูอยู่ในแม่น้ำ", "งู ปู แม่น้ำ", "และ ใน"),
]


@pytest.mark.parametrize(("language", "text", "kept", "dropped"), UNSPACED)
@pytest.mark.parametrize("has_extra", [True, False])
def test_whole_words_without_their_grammar(monkeypatch, language, text, kept, dropped, has_extra):
    if not has_extra:
        monkeypatch.setattr(segmenters, "find_spec", lambda name: None)
    tokenizer = Tokenizer().adapted_to([text])
    assert tokenizer.chosen_segmenters == {language: segmenters.LIBRARIES[language] if has_extra else "basic"}
    words = tokenizer(text)
    assert set(words) >= set(kept.split()) and not set(words) & set(dropped.split())
    assert tokenizer(unicodedata.normalize("NFD", text)) == words
    assert all(text[start:end] == word for word, start, end in tokenizer.spans(text) if word in kept.split())
    monkeypatch.undo()  # the saved choice holds, whatever is installed later
    assert Tokenizer.from_settings(json.loads(json.dumps(tokenizer.to_settings())))(text) == words


def test_thai_compounds_are_whole():
    assert "ผลกระทบ" in Tokenizer("th")("ผลกระทบของน้ำมัน")


def test_each_script_of_a_mixed_corpus_has_its_segmenter():
    tokenizer = Tokenizer().adapted_to([ENGLISH, *(text for _, text, _, _ in UNSPACED)] * 30)
    for language, text, _, _ in UNSPACED:
        assert tokenizer(text) == Tokenizer(language)(text)
    assert tokenizer("猫" * 30_000 + "です")


def test_a_saved_segmenter_that_is_missing_is_named(monkeypatch):
    loaded = Tokenizer.from_settings(Tokenizer("zh").to_settings())
    segmenters._library.cache_clear()
    monkeypatch.setattr(segmenters, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"jaxtopics\[chinese\]"):
        loaded("互联网")


def test_settings_from_before_segmenters_keep_their_words():
    settings = Tokenizer(["zh", "ko", "en"]).to_settings()
    del settings["segmenters"], settings["acronyms"], settings["strip_markup"]
    loaded = Tokenizer.from_settings(settings)
    assert loaded("疫情 大学 학교에서 물 WHO") == ["大学", "학교에서"]
    assert Tokenizer.from_settings(loaded.to_settings())("疫情 학교에서 US") == ["학교에서"]


def test_without_a_segmenter_stop_words_meet_only_the_pieces_of_a_run():
    assert Tokenizer("zh", stop_words=["大学历史"], segmenters={})("大学历史") == ["大学", "历史"]
    assert Tokenizer("ko", segmenters={"ko": "basic"})("하지만") == []


def test_plain_strings_lose_their_markup_too():
    text = '<p style="color: red">Old <a rel="nofollow">caf&eacute;</a> tables</p>'
    assert Corpus.from_texts([text, "[removed]"] * 60, max_share=1).vocabulary == ("café", "old", "tables")
    spans = Tokenizer("en").spans(text)
    assert [span.word for span in spans] == Tokenizer("en")(text) and text[slice(*spans[2][1:])] == "tables"
    assert "nofollow" in Tokenizer("en", strip_markup=False)(text)


def test_acronyms_are_not_function_words():
    text = "The WHO's chief, who told us it is NOT over, thanked US CDC and IT staff. GIVE IT TO US"
    words = ["WHO", "chief", "told", "thanked", "US", "cdc", "IT", "staff", "give"]
    assert Tokenizer("en")(text) == [span.word for span in Tokenizer("en").spans(text)] == words
    assert set(Corpus.from_texts([text] * 200, max_share=1).vocabulary) == set(words)
    assert "US" not in Tokenizer("en", extra_stop_words=["us"])(text)
    assert Tokenizer("de")("Sie forscht mit ihm am MIT") == ["forscht", "MIT"]


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("fr", "un mal de dos et de la force", "mal dos force"),
        ("es", "la sal y el embargo del estado", "sal embargo estado"),
        ("de", "die Tat auf dem Weg zur Macht", "tat weg macht"),
        ("id", "ibu itu tidak bekerja karena masalah", "ibu bekerja masalah"),
        ("ms", "kerajaan dan ekonomi yang kukuh", "kerajaan ekonomi kukuh"),
        ("vi", "nhà và việc làm của họ", "nhà việc làm"),
        ("hi", "घर में और वर्ग का", "घर वर्ग"),
        ("ur", "حکومت اور عوام کے لیے", "حکومت عوام"),
        ("lt", "dėl karo ir iš miesto", "karo miesto"),
    ],
)
def test_stop_lists_leave_content_words(language, text, words):
    assert Tokenizer(language)(text) == words.split()


def test_every_language_has_a_list():
    assert len(languages.known_languages()) == 58
    assert all(len(languages.stop_words(code)) >= 30 for code in languages.known_languages())
