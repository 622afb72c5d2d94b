"""Labels, covariates and seed words, as people give them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import jaxtopics as jt
from jaxtopics.metadata.categories import find_categories
from jaxtopics.metadata.covariates import as_columns, describe, design, kind_of
from jaxtopics.metadata.labels import split_labels
from jaxtopics.metadata.side_info import side_info_of_rows
from jaxtopics.models.seeded.seeds import as_seeds, seed_columns

SEEDS = (("Ebola", ("ebola", "west africa")), ("Flu", ("flu", "cough")))


def test_categories_ignore_case_and_spacing():
    values = ["New  York", "new york ", None, "", np.nan, 10, 9.0, "9", "Bonn"]
    assert find_categories("labels", values) == (9, 10, "Bonn", "New York")
    with pytest.raises(jt.InputError, match="limit"):
        find_categories("labels", range(3000))


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["a,b", " ", "c"], None, [["a", "b"], None, ["c"]]),
        (["a, b;c", "d|e;"], None, [["a, b", "c"], ["d", "e"]]),
        (['["a,b", 1]', "['c']", "[]", "[d]"], None, [["a,b", "1"], ["c"], [], ["[d]"]]),
        (["a,b/c"], "/", [["a,b", "c"]]),
    ],
)
def test_cells_of_labels(cells, separator, expected):
    assert split_labels(cells, separator) == expected


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1,5", "2", "NA"], "number"),
        ([1990, 2000, None], "number"),
        (["2014-01-31", "3 March 2015", ""], "date"),
        (["31/01/14", "01/02/14"], "date"),
        (["May", "June"], "category"),
        (["report 2014 a", "1", "b"], "category"),
    ],
)
def test_the_kind_of_a_covariate(cells, kind):
    assert kind_of(cells) == kind


def test_every_table_gives_the_same_design():
    dates = np.array(["2020-01-01", "2020-01-02", "2020-01-05", "NaT"], "datetime64[ns]")
    table = {"desk": ["b", "a", None, None], "size": [1.0, 3.0, None, None], "date": dates}
    typed = {**table, "date": ["1 Jan 2020", "2020/01/02", "2020-01-05", ""]}
    frame = pd.DataFrame(table, index=[3, 2, 1, 0])
    for given in (table, typed, frame, frame.to_dict("records"), pl.DataFrame(table), pa.table(table)):
        columns = as_columns(given, 4)
        features, values = design(describe(columns), columns)
        dense = (np.eye(6)[features] * values[..., None]).sum(1)
        expected = [[1, 0, 1, -1, 1, 0], [1, 1, 0, 1, 0.75, 0.25], [1, 0, 0, 0, 0, 1], [0] * 6]
        np.testing.assert_allclose(dense, expected)
    assert as_columns(np.eye(2), 2) == {"x0": [1, 0], "x1": [0, 1]}
    assert describe({"Year": [1, 2]}, ["year"])[0].features == ["Year=1", "Year=2"]
    assert side_info_of_rows({"covariates": frame[["desk"]], "response": range(4), "languages": "en"}, [1], 4) == {
        "covariates": {"desk": ["a"]}, "response": [1], "languages": "en",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        ({"age": ["1", "2", "3o"]}, "document 3 has '3o'"),
        ({"desk": ["a", "A", None]}, "never varies"),
        ({"desk": ["a"]}, "1 values for 3"),
        ("desk", "expected columns"),
        ({}, "no columns"),
    ],
)
def test_bad_covariates(covariates, message):
    with pytest.raises(jt.InputError, match=message):
        describe(as_columns(covariates, 3))


@pytest.mark.parametrize(
    "text",
    [
        "Ebola: ebola, west africa\nFlu: flu, cough\n",
        "\ufeffMy seeds\r\n\r\n# a note\r\nEbola = ebola;  west africa;\r\nFlu:flu\r\nFLU:\tcough",
        'Seeds, 2024\nTopic,Seed words\nEbola,"ebola, west africa"\n,,\nFlu,flu,cough\n',
        "name;word\nEbola;ebola\n;west africa\nFlu;flu\nFlu;cough\n",
        "Ebola\tebola, west africa\nFlu\tflu\tcough\n",
        '{"Ebola": ["ebola", "west africa"], "Flu": "flu, cough"}',
        '```json\n{"Ebola": ["ebola", "west africa"], "Flu": "flu, cough"}\n```',
        'Words,Checked by,Topic\n"ebola\nwest africa",Ann,Ebola\n"flu, cough",Bo,Flu\n',
        "sep=;\nMy seeds;;\n\nEbola;ebola;west africa\nFlu;flu;cough\n",
    ],
)
def test_files_of_seeds(text, tmp_path):
    (tmp_path / "seeds.txt").write_bytes(text.encode())
    assert as_seeds(tmp_path / "seeds.txt") == SEEDS == as_seeds(SEEDS)


@pytest.mark.parametrize(
    "text",
    [
        "Ebola,Flu\nebola,flu\nwest africa,cough\n",
        "Our seeds\n\nEbola;Flu\nEbola;Flu\nWest Africa;Cough\n",
        "---\nEbola:\n  - ebola\n  - west africa\n# winter\nFlu:\n  - flu\n  - cough\n",
        "Ebola:\n  ebola, west africa\nFlu: flu, cough\n",
        "Ebola\n* ebola\n* west africa\nFlu\n* flu\n* cough\n",
        "- Ebola: ebola, west africa\n- Flu: flu, cough\n",
    ],
)
def test_seeds_in_columns_and_in_lists(text, tmp_path):
    (tmp_path / "seeds.txt").write_text(text)
    assert (
        tuple((name, tuple(map(str.lower, words))) for name, words in as_seeds(tmp_path / "seeds.txt"))
        == SEEDS
    )


def test_a_hashtag_can_name_a_seeded_topic(tmp_path):
    (tmp_path / "seeds.txt").write_text("# Note: ours\n#MeToo: harassment\n")
    assert as_seeds(tmp_path / "seeds.txt") == (("#MeToo", ("harassment",)),)


def test_seeds_in_a_workbook_and_in_bare_rows(tmp_path):
    rows = {
        "Topic": ["Ebola", None, "Flu"],
        "Words": ["ebola", "west africa", "flu, cough"],
        "Note": [1, 2, 3],
    }
    pd.DataFrame(rows).to_excel(tmp_path / "seeds.xlsx", index=False)
    assert as_seeds(tmp_path / "seeds.xlsx") == SEEDS
    (tmp_path / "seeds.txt").write_text("flu\nebola, virus\n")
    assert as_seeds(tmp_path / "seeds.txt") == (("flu", ("flu",)), ("ebola", ("ebola", "virus")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no seed words|empty"),
        ("topic,words\n", "no seed words"),
        ("A: a\nb, c\n", "has no name"),
        ("A:\n", "has no words"),
        ("{A}", "JSON"),
    ],
)
def test_bad_files_of_seeds(text, message, tmp_path):
    (tmp_path / "seeds.txt").write_text(text)
    with pytest.raises(jt.InputError, match=message):
        as_seeds(tmp_path / "seeds.txt")


def test_seeds_are_tokenised_like_the_documents():
    corpus = jt.Corpus.from_texts(["outbreaks in west africa"], tokenizer=jt.Tokenizer("en", stem=True))
    assert seed_columns(["Outbreak", "West Africa", "the", "zebra"], corpus) == ([0, 1, 2], ["the", "zebra"])
