import pytest

from jaxtopics.io.documents import read_documents
from jaxtopics.types import InputError

RECORDS = {
    "ris": "TY  - JOUR\nAU  - Lee, A\nAU  - Roy, B\nT1  - Bees of\nthe north\nAB  - They dance.\nAB  - They sting.\n"
    "KW  - insects\nY1  - 2019/05/01/\nDO  - 10.1000/bee\nER  - \n\n",
    "web-of-science": "PT J\nAU Lee, A\n   Roy, B\nTI Bees of\n   the north\nAB They dance.\n   They sting.\n"
    "CR Kim C, 1999\n   Ito D, 2001\nPY 2019\nDI 10.1000/bee\nER\n\n",
    "pubmed": "PMID- 77\nDP  - 2019 May 1\nTI  - Bees of\n      the north\nLID - S01 [pii]\nLID - 10.1000/bee [doi]\n"
    "AB  - They dance.\n      They sting.\n"
    "FAU - Lee, Ann\nAU  - Lee, A\nAU  - Roy, B\nAD  - A place\n      far off\n\n",
}


@pytest.mark.parametrize("format", RECORDS)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_references(read, format, ending):
    content = "\ufeffFN An export\nVR 1.0\n" + RECORDS[format] * 3 + "EF" * (format == "web-of-science")
    documents = read("savedrecs.txt", content.replace("\n", ending))
    assert documents.format == format
    assert documents.texts == ["Bees of the north\n\nThey dance. They sting."] * 3
    first = {name: documents.column(name)[0] for name in ("year", "authors", "doi")}
    assert first == {"year": "2019", "authors": "Lee, A; Roy, B", "doi": "10.1000/bee"}


def test_a_record_that_is_cut_short_is_named(read):
    with pytest.raises(InputError, match=r"line 13: .*no end"):
        read("a.ris", RECORDS["ris"] + RECORDS["ris"][:40])
    with pytest.raises(InputError, match="no record"):
        read("a.ris", "Some words")


def test_a_folder_of_exports_gives_their_records(tmp_path):
    for format, record in RECORDS.items():
        (tmp_path / f"{format}.txt").write_text(record * 2)
    assert len(set(texts := read_documents(tmp_path).texts)) == 1 and len(texts) == 6
    (tmp_path / "to do.txt").write_text("Read them all")
    with pytest.raises(InputError, match="mixes exports"):
        read_documents(tmp_path)


def test_web_of_science_as_a_table(read):
    documents = read(
        "savedrecs.txt", 'PT\tTI\tAB\tPY\nJ\t"Bees" at home\tThey dance.\t2019\nJ\tWasps\t\t2020\n'
    )
    assert documents.texts == ['"Bees" at home\n\nThey dance.', "Wasps"]
