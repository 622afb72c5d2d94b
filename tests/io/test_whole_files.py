import docx
import pypdf
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pypdf import generic

from jaxtopics.io.documents import read_documents
from jaxtopics.types import InputError


def write_pdf(path, *lines):
    writer, content, name = pypdf.PdfWriter(), generic.DecodedStreamObject(), generic.NameObject
    content.set_data(f"BT /F1 12 Tf 14 TL {' T* '.join(f'({line}) Tj' for line in lines)} ET".encode())
    page = writer.add_blank_page(200, 200)
    font = generic.DictionaryObject({name("/Subtype"): name("/Type1"), name("/BaseFont"): name("/Helvetica")})
    page["/Resources"][name("/Font")] = generic.DictionaryObject({name("/F1"): font})
    page.replace_contents(content)
    writer.write(path)


def test_a_folder(tmp_path):
    (tmp_path / "pets").mkdir()
    (tmp_path / "pets" / "cat.TXT").write_text("café cat", "utf-16")
    for name in ("empty.txt", ".hidden.txt", "~$word.docx", "photo.jpg"):
        (tmp_path / name).touch()
    word = docx.Document()
    word.add_paragraph("first").add_run("born")
    word.add_table(1, 1).cell(0, 0).text = "cell"
    word.save(tmp_path / "word.docx")
    write_pdf(tmp_path / "paper.pdf", "printed words")
    write_pdf(tmp_path / "scan.pdf", "")
    documents = read_documents(tmp_path)
    assert documents.ids == ["empty.txt", "paper.pdf", "pets/cat.TXT", "scan.pdf", "word.docx"]
    assert documents.texts == ["", "printed words", "café cat", "", "firstborn\ncell"]
    assert documents.columns == {"folder": ["", "", "pets", "", ""]}
    assert "photo.jpg" in documents.notes[0] and "scan.pdf" in documents.notes[1]
    assert read_documents(tmp_path / "word.docx", split="paragraphs").texts == ["firstborn", "cell"]


def test_a_folder_tells_of_its_files_encodings(tmp_path):
    text = "Поезд в Москву опоздал, и пассажиры целый час ждали его на вокзале."
    (tmp_path / "a.txt").write_text(text, "cp1251")
    (tmp_path / "b.html").write_text("<html><style>p {}</style><p>A page</p></html>")
    documents = read_documents(tmp_path)
    assert documents.texts == [text, "A page"] and "'a.txt': read as cp1251" in documents.notes[0]


def test_words_broken_across_lines_are_joined(tmp_path):
    write_pdf(
        tmp_path / "a.pdf",
        "A long-term plan of the parlia-",
        "ment is long-",
        "term, says Anglo-",
        "Irish law",
    )
    assert read_documents(tmp_path / "a.pdf").texts == [
        "A long-term plan of the parliament is long-term, says Anglo-\nIrish law"
    ]


@pytest.mark.parametrize("line", ["", "/G21/G4/G77 /G12/G9", "!#$% &*+ #$a", "12"])
def test_a_pdf_without_usable_text_is_named(tmp_path, line):
    write_pdf(tmp_path / "scan.pdf", line)
    with pytest.raises(InputError, match=r"scan\.pdf has no text"):
        read_documents(tmp_path / "scan.pdf")


def test_a_word_file_gives_each_visible_word_once(tmp_path):
    def run(text):
        return f"<w:r><w:t xml:space='preserve'>{text} </w:t></w:r>"

    box = f"<w:txbxContent><w:p>{run('box')}</w:p></w:txbxContent>"
    entries = "<w:result w:val='1'/><w:listEntry w:val='never'/><w:listEntry w:val='daily'/>"
    parts = [
        f"<w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice>"
        f"<mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r>",
        f"<w:sdt><w:sdtContent><w:hyperlink>{run('answer')}</w:hyperlink></w:sdtContent></w:sdt>",
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('click')}</w:sdtContent></w:sdt>",
        f"<w:moveFrom>{run('moved')}</w:moveFrom><w:moveTo>{run('moved')}</w:moveTo><w:ins>{run('new')}</w:ins>",
        f"<w:r><w:fldChar><w:ffData><w:ddList>{entries}</w:ddList></w:ffData></w:fldChar></w:r>",
    ]
    word, compatibility = docx.Document(), "http://schemas.openxmlformats.org/markup-compatibility/2006"
    word.element.body.insert(
        0, parse_xml(f"<w:p {nsdecls('w')} xmlns:mc='{compatibility}'>{''.join(parts)}</w:p>")
    )
    word.save(tmp_path / "a.docx")
    assert read_documents(tmp_path / "a.docx").texts[0].split() == ["answer", "moved", "new", "daily", "box"]
