import numpy as np
import pandas as pd
import pytest

import jaxtopics as jt
from jaxtopics.analysis.topic_map import topic_map
from jaxtopics.report import Report
from jaxtopics.report.page import page_data


def text_of(runs):
    return "".join(run for run in runs if isinstance(run, str))


def test_passages_are_the_documents_with_each_words_topic(report, table):
    for topic, shown in enumerate(page_data(report)["topics"]):
        texts = [text_of(example["runs"]) for example in shown["examples"]]
        assert len(set(texts)) == 6 and set(texts) <= set(table["text"])
        runs = shown["examples"][0]["runs"]
        assert runs[0] == "The " and runs[2::3] == [topic] * 9 + [2] and runs[-3] == "Goal"


def test_a_long_document_shows_its_passage_on_the_topic_and_copies_show_once(fitted):
    text = "The bank made a profit. " * 100 + "A virus gave a fever. " * 100
    (example,) = page_data(Report(fitted, [text, text, "goal"]))["topics"][0]["examples"]
    assert text_of(example["runs"]).startswith("… A virus") and len(text_of(example["runs"])) < 700


def test_every_kind_of_input_gives_the_same_numbers(fitted, table, report):
    frame, corpus = pd.DataFrame(table), fitted.encode(table["text"])
    tokens = list(map(fitted.tokenizer, table["text"]))
    for documents in (frame, frame["text"], frame.to_dict("records"), tokens, corpus, corpus.counts):
        other = Report(fitted, documents, time=pd.to_datetime(frame["date"]), group=frame["desk"])
        np.testing.assert_array_equal(other.over_time.mean, report.over_time.mean)
        assert page_data(other)["topics"][0]["examples"][0]["runs"][2::3].count(0) >= 3


def test_empty_documents_do_not_count_and_our_columns_keep_their_names(fitted):
    table = {"text": ["ebola virus", "", "bank"], "tokens": ["a", "a", "b"], "topic_0": ["x"] * 3}
    report = Report(fitted, table, group="tokens")
    assert report.by_group.num_documents.tolist() == [1, 1]
    assert report.sheets()["documents"].names[3:] == ["topic_2", "tokens", "tokens_2", "topic_0_2"]


def test_bad_arguments_are_named(fitted):
    for options, cause in (
        ({"names": ["a"]}, "3 names"),
        ({"names": {3: "a"}}, "no topic 3"),
        ({"group": "ab"}, "no column"),
    ):
        with pytest.raises(jt.InputError, match=cause):
            Report(fitted, ["ebola", "bank"], **options)
    with pytest.raises(jt.InputError, match="None of the documents"):
        Report(fitted, ["zebra", "okapi"])


@pytest.mark.parametrize("families", [1, 6])
def test_the_map_keeps_families_together_and_circles_apart(families):
    rng = np.random.default_rng(0)
    family = np.arange(5 * families) % families
    topics = (
        rng.dirichlet(np.full(400, 0.05), families)[family] + rng.dirichlet(np.full(400, 0.05), len(family))
    ) / 2
    places, radii, _, neighbours = topic_map(topics, rng.dirichlet(np.full(len(family), 3)))
    distances = np.linalg.norm(places[:, None] - places, axis=2) + 9 * np.eye(len(family))
    assert (family[distances.argmin(1)] == family).mean() > 0.85 and (
        family[neighbours[:, 0]] == family
    ).all()
    assert (distances > radii[:, None] + radii).all() and (abs(places - 0.5) + radii[:, None] < 0.5).all()
