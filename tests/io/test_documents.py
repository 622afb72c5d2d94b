import csv
import datetime
import gzip
import io
import json
import sys

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from jaxtopics import limits
from jaxtopics.io.documents import iter_documents, read_documents
from jaxtopics.types import InputError

HEADER = ["id", "date", "text"]
ROWS = [
    ["007", "2014-10-02", 'The café said "no", twice; then\nit closed – for good'],
    ["1234567890123456789", "", ""],
    ["NA", "2015-01-31", "Prices rose, and rose again, by €5"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
COLUMNS = {name: [record[name] for record in RECORDS] for name in HEADER}


def delimited(rows=(HEADER, *ROWS), **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def assert_clean(documents):
    assert documents.ids == COLUMNS["id"] and documents.texts == COLUMNS["text"]
    assert list(documents.columns.values()) == [COLUMNS["date"]] == [documents.column("DATE")]


JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
FILES = {
    "clean.csv": delimited(),
    "bom.csv": delimited().encode("utf-8-sig"),
    "windows.CSV": delimited(lineterminator="\r\n").encode("cp1252"),
    "unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "semicolons.csv": delimited(delimiter=";"),
    "sep.csv": "sep=;\n" + delimited(delimiter=";"),
    "quoted.csv": delimited(quoting=csv.QUOTE_ALL),
    "title.csv": "News, 2014; all of it\n\n" + delimited(),
    "padded-title.csv": "News,,\nExported by,Ann,\n,,\n" + delimited(),
    "blank-rows.csv": delimited([[], HEADER, ROWS[0], ["", "", ""], [" "], *ROWS[1:], []]),
    "trailing.csv": delimited([[*row, ""] for row in (HEADER, *ROWS)]),
    "case.csv": delimited([["ID", " Date ", "TEXT"], *ROWS]),
    "other-name.csv": delimited([["id", "date", "what happened"], *ROWS]),
    "packed.tsv.gz": gzip.compress(delimited(delimiter="\t").encode()),
    "lines.jsonl": JSON_LINES.replace('"1234567890123456789"', "1234567890123456789").replace('""}', "null}"),
    "keys.jsonl": "\n" + JSON_LINES.replace('"text"', '"Text"', 1).replace('"date": "", ', "") + "\n",
    "lines.json": JSON_LINES,
    "array.jsonl": json.dumps(RECORDS, indent=1),
    "array.json": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"count": 3, "data": RECORDS}),
    "columns.json": json.dumps(COLUMNS),
    "pandas.json": pd.DataFrame(COLUMNS).to_json(),
    "split.json": pd.DataFrame(COLUMNS).to_json(orient="split"),
    "archive.js": f"window.YTD.tweets.part0 = {json.dumps(RECORDS, indent=1)};",
    "by-id.json": json.dumps({row[0]: {"date": row[1], "text": row[2]} for row in ROWS}),
    "table.parquet": saved(lambda file: parquet.write_table(pa.table(COLUMNS), file)),
    "book.xlsx": workbook(
        notes=[["About"], ["Made in 2015"]], data=[["News"], [], HEADER, ROWS[0], [], *ROWS[1:]]
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_clean_result(read, monkeypatch, name):
    assert_clean(read(name, FILES[name]))
    content = FILES[name].encode() if isinstance(FILES[name], str) else FILES[name]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_clean(read_documents("-"))


@pytest.mark.parametrize(
    "make", [pd.DataFrame, lambda c: pd.DataFrame(c).set_index("id"), pl.DataFrame, pa.table, dict]
)
def test_tables_in_memory(make):
    assert_clean(read_documents(make(COLUMNS)))


def test_typed_cells_read_as_they_were_typed(read):
    rows = [
        ["id", "when", "score", "text"],
        [7, datetime.datetime(2014, 10, 2), 2.5, "cat"],
        [1.25e18, None, 3, 42],
    ]
    documents = read("a.xlsx", workbook(data=rows))
    assert documents.ids[0] == "7" and documents.texts == ["cat", "42"]
    assert documents.columns == {"when": ["2014-10-02", ""], "score": ["2.5", "3"]}
    assert "rounded" in documents.notes[0]
    frame = pd.DataFrame({"id": pd.array([2**62 + 1, None], "Int64"), "text": ["cat", None]})
    assert read_documents(frame).ids == [str(2**62 + 1), ""]


def test_choosing_and_joining_columns(read):
    content = "\tgood points\tbad points\n22\tworks very well\t\n07\tcheap to buy\tmade me sleepy\n"
    with pytest.raises(InputError, match="'column_1', 'good points', 'bad points'"):
        read("a.tsv", content)
    documents = read("a.tsv", content, text="Good_Points,bad points")
    assert documents.texts == ["works very well", "cheap to buy\n\nmade me sleepy"]
    assert (documents.ids, documents.columns) == (["1", "2"], {"column_1": ["22", "07"]})
    assert read("a.tsv", content, text=["bad points"], id="").ids == ["22", "07"]


@pytest.mark.parametrize(
    ("name", "content", "options", "texts"),
    [
        (
            "a.txt",
            "one, two\r\n\r\nthree\u2028four, five\r\n\r\n",
            {},
            ["one, two", "", "three\u2028four, five"],
        ),
        ("a.csv", 'text\none, two\n""\n\n"three\nfour"\n', {}, ["one, two", "", "three\nfour"]),
        ("a.tsv", 'id\ttext\n1\t"Quoted" start\n2\tend"\n', {}, ['"Quoted" start', 'end"']),
        ("a.tsv", 'id\ttext\n1\t"Open quote\n2\tnext\n', {}, ['"Open quote', "next"]),
        ("a.csv", 'id, text\n1, "one, two"\n', {}, ["one, two"]),
        (
            "a.csv",
            "1,food for cats\n2,food for dogs\n",
            {"header_row": 0},
            ["food for cats", "food for dogs"],
        ),
        (
            "a.csv",
            "n,kind,words\n1,review,cat food is good for cats\n2,post,dog food is much better\n",
            {},
            ["cat food is good for cats", "dog food is much better"],
        ),
        ("a.csv", "text\nкот\n".encode("koi8-r"), {"encoding": "koi8-r"}, ["кот"]),
        ("a.csv", "text\nred \x1b[31m\a alert\n", {}, ["red \x1b[31m\a alert"]),
        (
            "a.json",
            '[[1, "the red kitten"], [2, "an old terrier"]]',
            {},
            ["the red kitten", "an old terrier"],
        ),
        ("a.json", '[["red", "cat"], ["old", "dog"]]', {}, None),
        (
            "a.mallet",
            "d1 pets a cat\tand\tmice\nd2 pets dogs\tor\tnot\n",
            {},
            ["a cat\tand\tmice", "dogs\tor\tnot"],
        ),
        ("a.mallet", "my cat\tpets\tpurrs\nan ox\tpets\tlows\n", {}, ["purrs", "lows"]),
        ("a.json", '["cat", null]', {}, ["cat", ""]),
        ("a.jsonl", '{"user": {"said": "cat"}}', {"text": "user.said"}, ["cat"]),
        ("a.txt", "d1 pets the cat\nd2\tmy pets\tthe dog\n", {"format": "mallet"}, ["the cat", "the dog"]),
    ],
)
def test_texts(read, name, content, options, texts):
    assert read(name, content, **options).texts == texts


def test_a_cell_of_megabytes_with_a_late_accent(read):
    text = "many words, on lines\n" * 150_000 + "café"
    assert read("a.csv", delimited([["id", "text"], ["1", text]]).encode("cp1252")).texts[0][-9:] == text[-9:]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "", {}, "is empty"),
        ("a.csv", "id,text\n", {}, "no documents"),
        ("a.csv", delimited(), {"text": "body"}, "no column 'body'.*'id', 'date', 'text'"),
        ("a.csv", delimited(), {"format": "yaml"}, "Unknown format"),
        ("a.csv", delimited(), {"encoding": "utf-9"}, "Unknown encoding"),
        ("a.csv", delimited(), {"encoding": "ascii"}, "not ascii text"),
        ("a.csv", "id,text\n1,cat\n2,dog, and more\n3,fish\n", {}, "line 3: this row has 3 cells"),
        ("a.csv", 'id,text\n1,cat\n2,"dog\n3,fish\n', {}, "line 3: a quoted cell"),
        ("a.csv", "1,cat food\n2,dog food\n", {}, "line 1: this looks like a document"),
        ("a.csv", "id,n\n1,2\n", {}, "which column"),
        ("a.csv", "id,n,source\n1,2,BBC\n", {}, "which column"),
        ("a.csv.gz", gzip.compress(delimited().encode())[:-12], {}, "truncated"),
        ("a.jsonl", JSON_LINES + '\n{"text": "cut', {}, "line 5: invalid JSON"),
        ("a.json", "[" * 100_000, {}, "nested too deeply"),
        ("a.xlsx", workbook(a=[HEADER, *ROWS], b=[HEADER, *ROWS]), {}, "sheets 'a', 'b'"),
        ("a.xlsx", FILES["book.xlsx"], {"sheet": "other"}, "no sheet 'other'"),
        ("a.mallet", "d1 pets cat\nlonely\n", {}, "line 2"),
        ("a.h5", b"\x89HDF\r\n", {}, "HDF5"),
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), {}, "not utf-8 text"),
        *[(f"a.{kind}", "plain text", {}, "damaged") for kind in ("xlsx", "parquet", "docx", "pdf")],
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_files_name_their_cause(read, name, content, options, message):
    with pytest.raises(InputError, match=message):
        read(name, content, **options)


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_CHARACTERS", 100)
    with pytest.raises(InputError, match=r"line 2 .* limit of 100"):
        read("a.txt", "short\n" + "long " * 100)


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"jaxtopics\[parquet\]"):
        read("a.parquet", FILES["table.parquet"])


def test_batches_number_their_rows_on_and_take_late_keys():
    records = [{"text": f"document {row}"} for row in range(1500)] + [{"text": "last", "late": "x"}]
    batches = list(iter_documents(records, 700))
    assert [batch.ids[0] for batch in batches] == ["1", "701", "1401"]
    assert read_documents(records).columns == {"late": [""] * 1500 + ["x"]}


ANSWERS = ["the soup was far too cold", "Slow", "we liked the terrace a lot", "more chairs for the garden"]
DATED = [[str(900 + row), f"2024-03-0{row + 1}", "7", answer] for row, answer in enumerate(ANSWERS)]
SURVEYS = {
    "three rows": [
        ["No", "When", "Stars", "Q1"],
        ["Nummer", "Datum", "Sterne", "Warum?"],
        ['{"ImportId":"a"}'] * 4,
    ],
    "two rows": [["V1", "V2", "V3", "Q1"], ["ResponseID", "StartDate", "Finished", "What went wrong?"]],
    "sub-labels": [
        ["Respondent ID", "Start Date", "Rate us", "Q1"],
        ["", "", "Response", "Open-Ended Response"],
    ],
}


@pytest.mark.parametrize("kind", SURVEYS)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_header_of_several_rows(read, kind, suffix):
    rows = SURVEYS[kind] + DATED
    documents = read(f"a.{suffix}", delimited(rows) if suffix == "csv" else workbook(data=rows))
    assert documents.texts == ANSWERS and documents.text_columns == ("Q1",)
    assert str(documents.dates(rows[0][1])[0]) == "2024-03-01T00:00:00"
    assert len(documents.notes) == len(SURVEYS[kind]) - 1


def test_a_question_over_several_columns_names_each(read):
    header = [["Respondent ID", "Start Date", "Tell us", ""], ["", "", "Stars", "Open-Ended Response"]]
    assert read("a.csv", delimited(header + DATED)).text_columns == ("Tell us - Open-Ended Response",)


@pytest.mark.parametrize("row", range(3))
@pytest.mark.parametrize("word", ["text", "review", "id", "Response"])
def test_an_answer_is_never_the_header(read, row, word):
    rows = [
        [name, way, answer]
        for name, way, answer in zip("abcd", ["fax", "post", "web", "app"], ANSWERS, strict=True)
    ]
    rows[row][1:] = word, "The waiter was far too slow"
    assert len(read("a.csv", delimited([["Who", "Channel", "Q1"], *rows]))) == 4


def test_a_first_answer_with_gaps_is_kept(read):
    rows = [
        ["Age", "Stars", "Q1"],
        ["unknown", "", ANSWERS[0]],
        ["31", "4", ANSWERS[2]],
        ["52", "5", ANSWERS[3]],
    ]
    assert len(read("a.csv", delimited(rows))) == 3
    for first in (["refused", "unknown", "", ANSWERS[0]], ["", "", "", ANSWERS[0]]):
        assert len(read("a.csv", delimited([["Age", "When", "Stars", "Q1"], first, *DATED]))) == 5


def test_a_request_can_name_a_column(read):
    rows = [
        ["Respondent", "Please tell us about your visit"],
        *([f"R_{row}", text] for row, text in enumerate(ANSWERS)),
    ]
    assert read("a.csv", delimited(rows)).texts == ANSWERS


def test_a_row_that_may_be_the_header_is_asked_about(read):
    content = "\n".join(["Q1", "text", *ANSWERS])
    with pytest.raises(InputError, match="1 or 2, with --header-row"):
        read("a.csv", content)
    assert len(read("a.csv", content, header_row=1)) == 5
    assert read("a.csv", content.replace("Q1", "Our survey\n")).texts == ANSWERS
    with pytest.raises(InputError, match="looks like a document"):
        read("a.csv", delimited(zip("abcd", ANSWERS, strict=True)))


@pytest.mark.parametrize("before", [0, 500, 30_000])
def test_the_whole_of_a_tsv_settles_its_quoting(read, before):
    start = [[str(row), "plain words"] for row in range(before)]
    bare = [["a", '"An open quote'], ["b", "next"], ["c", 'six feet 2"']]
    quoted = [["a", 'She said "no"\nand\tleft'], ["b", '"Yes"']]
    assert read("a.tsv", "\n".join(map("\t".join, [["id", "text"], *start, *bare]))).texts[before:] == [
        t for _, t in bare
    ]
    assert read("a.tsv", delimited([["id", "text"], *start, *quoted], delimiter="\t")).texts[before:] == [
        t for _, t in quoted
    ]


def test_reading_leaves_the_limit_of_the_csv_module(read):
    limit = csv.field_size_limit(1000)
    try:
        assert len(read("a.csv", "text\n" + "word " * 1000).texts[0]) == 5000
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(limit)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Pociąg do Łodzi spóźnił się, a podróżni czekali godzinę na mroźnym peronie."),
        ("cp1253", "Το τρένο για την Αθήνα άργησε και οι επιβάτες περίμεναν μία ώρα στον σταθμό."),
        ("cp1254", "İstanbul treni geç kaldı ve yolcular soğuk istasyonda çok üşüdüler."),
        ("cp1256", "تأخر القطار المتجه إلى القاهرة وانتظر الركاب ساعة كاملة في المحطة."),
        ("cp949", "서울로 가는 기차가 늦어서 승객들이 역에서 한 시간을 기다렸습니다."),
        ("big5", "開往台北的火車誤點了，旅客在車站等了一個小時。"),
    ],
)
def test_encodings(read, encoding, text):
    documents = read("a.csv", delimited([["text"], [text], [text]]).encode(encoding))
    assert documents.texts == [text, text] and "was read as" in documents.notes[0]


def test_a_stray_byte_in_utf8_is_named_by_its_line(read):
    with pytest.raises(InputError, match="line 3: this is not utf-8"):
        read("a.csv", "text\ncafé crème\n".encode() + b"it\x92s late\n" + "naïve\n".encode())


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('<p style="color: red">caf&eacute; <b>M</b>&uuml;nchen</p><p>two</p>', "café München\n\ntwo"),
        ('see <a href="http://a.b" rel="nofollow">this</a><br>now<script>var x</script>', "see this\nnow"),
        ("<ul><li>one<li>two</ul>", "one\n\ntwo"),
        ("&lt;p&gt;twice&lt;/p&gt;", "twice"),
        ("p<0.05 <i>in vivo</i>", "p<0.05 in vivo"),
        ("Q&amp;A on ?a=1&copy=2", "Q&A on ?a=1&copy=2"),
        *[(plain, plain) for plain in ("x<y and z>w", "a vector<int> of <name>", "it was [removed] later")],
    ],
)
def test_markup_becomes_its_visible_text(cell, text):
    assert read_documents({"text": [cell]}).texts == [text]


def test_titles_join_their_abstracts_and_placeholders_are_counted():
    abstracts = ["Bees dance. © 2020 Some Press Ltd. All rights reserved.", "[No abstract available]"]
    papers = read_documents({"Title": ["Hives", "Wasps"], "Year": [2020, 2021], "Abstract": abstracts})
    assert papers.texts == ["Hives\n\nBees dance.", "Wasps"] and list(papers.columns) == ["Year"]
    posts = {"title": ["Help", "[deleted by user]"] * 3, "selftext": ["[removed]", "[deleted]"] * 3}
    assert read_documents(posts).texts == ["Help", ""] * 3
    assert read_documents(posts, text="selftext").texts == [""] * 6
    assert ["9 of" in "".join(batch.notes) for batch in iter_documents(posts, 2)] == [False, False, True]
