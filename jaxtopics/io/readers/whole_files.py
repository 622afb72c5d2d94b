"""Files that are one document each: text, Word, PDF and HTML files, and folders of them."""

from __future__ import annotations

import io
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from jaxtopics import limits
from jaxtopics.io.readers import literature
from jaxtopics.io.readers.source import Source
from jaxtopics.io.readers.table import Hints, Table
from jaxtopics.metadata.cells import listed
from jaxtopics.patterns import UnicodePattern
from jaxtopics.text.cleaning import visible_text
from jaxtopics.types import InputError

_PAGES, _EXPORTS = (".html", ".htm"), (".ris", ".nbib", ".ciw")
_SUFFIXES = (".txt", ".text", ".md", ".rst", ".docx", ".pdf", *_PAGES, *_EXPORTS)
_NO_TEXT = (
    "no text that can be read. A scan, or a font with codes of its own, needs character recognition first."
)
_BROKEN_WORD = UnicodePattern(r"\b(\p{L}++) ?[-\xad\u2010] ?\n ?(\p{Ll}++)")
_COMPOUND = UnicodePattern(r"\b\p{L}++-\p{L}++")
_READABLE, _LETTER = UnicodePattern(r"[\p{L}\p{M}\p{N}]"), UnicodePattern(r"\p{L}")
_GLYPH_NAME = UnicodePattern(r"/(?:[a-zA-Z]{0,5}\d+|uni[\dA-F]{4})|\(cid:\d+\)")
# Word keeps a second copy of each text box for older versions, and the old place of moved text.
_NOT_SHOWN = (
    "//*[local-name()='Fallback'] | //w:moveFrom | //w:del | //w:sdt[w:sdtPr/w:showingPlcHdr] | //w:rt"
)


def read_document(source: Source, hints: Hints) -> Table:
    text = _whole_text(source, hints)
    if _is_pdf(source) and not text:
        raise InputError(f"{source.name} has {_NO_TEXT}")
    return Table(["id", "text"], [(source.plain_name, text)], is_one_text=True)


def read_folder(source: Source, hints: Hints) -> Table:
    """Each file is a document, with its path as id and its subfolder as a column, or else an export of references."""
    root = source.path
    assert root is not None
    paths, skipped = _files_under(root)
    if not paths:
        raise InputError(f"The folder {source.name} has no {', '.join(_SUFFIXES)} files.")
    notes = [f"Files in {source.name} that are not text, Word or PDF were skipped: {listed(skipped)}."]
    notes = notes if skipped else []
    are_exports = _export_format(Source(root / paths[0], source.given_encoding)) is not None

    def rows() -> Iterator[list[str]]:
        unreadable, by_encoding = [], defaultdict(list)
        for path in paths:
            file = Source(root / path, source.given_encoding)
            if (export := _export_format(file)) and are_exports:
                yield from literature.references(export, file)
            elif export or are_exports:
                raise InputError(
                    f"{source.name} mixes exports of references with other documents: see {paths[0]!r} and "
                    f"{path!r}. Give each kind a folder of its own."
                )
            else:
                yield [path, text := _whole_text(file, hints), path.rpartition("/")[0]]
                unreadable += [path] * (not text and _is_pdf(file))
            if file.notes:
                by_encoding[file.encoding].append(path)
        if unreadable:
            notes.append(f"{listed(unreadable)}: {_NO_TEXT}")
        notes.extend(
            f"{listed(names)}: read as {encoding}. If that looks wrong, give the --encoding."
            for encoding, names in by_encoding.items()
        )

    names = ["id", "text", "folder"][: 2 + any("/" in path for path in paths)]
    return Table(literature.COLUMNS if are_exports else names, rows(), notes)


def _files_under(root: Path) -> tuple[list[str], list[str]]:
    """The documents and the other files, in order."""
    paths: list[str] = []
    skipped: list[str] = []
    for folder, subfolders, files in os.walk(root, onerror=_refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        for name in files:
            path = Path(folder, name)
            if not name.startswith((".", "~$")):  # hidden files, and Word's lock files
                suffix = Source(path).suffix if path.is_file() else "?"
                is_document = suffix in _SUFFIXES or not suffix.strip(".0123456789")
                is_document &= not (name == "report.html" and "run.json" in files)  # our own results
                (paths if is_document else skipped).append(path.relative_to(root).as_posix())
    return sorted(paths), sorted(skipped)


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be read ({error.strerror}).")


def _export_format(source: Source) -> str | None:
    return literature.guess_format(source.head) if source.suffix in (".txt", *_EXPORTS) else None


def _is_pdf(source: Source) -> bool:
    return source.suffix == ".pdf" or source.read(5) == b"%PDF-"


def _whole_text(source: Source, hints: Hints) -> str:
    if _is_pdf(source):
        return _pdf_text(source)
    if source.suffix == ".docx" or source.read(4) == b"PK\3\4":
        return ("\n" if hints.split is None else "\n\n").join(_word_paragraphs(source))
    text = source.head
    if not source.head_is_all:
        with source.text() as file:
            text = file.read(limits.MAX_DOCUMENT_CHARACTERS + 1)
    limits.check_document_size(len(text), source.name)
    return visible_text(text) if source.suffix in _PAGES else text


def _pdf_text(source: Source) -> str:
    """Empty where the fonts give codes in place of letters."""
    import pypdf

    with source.reading("a PDF"):
        text = "\n".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(source.read())).pages)
    readable = len(_READABLE.findall(_GLYPH_NAME.sub("", text)))
    if 3 * readable <= len("".join(text.split())) or not _LETTER.search(text):
        return ""
    compounds = set(_COMPOUND.findall(text.lower()))  # these keep their hyphen
    return _BROKEN_WORD.sub(
        lambda word: word[1] + "-" * (f"{word[1]}-{word[2]}".lower() in compounds) + word[2], text
    )


def _word_paragraphs(source: Source) -> list[str]:
    import docx
    from docx.oxml.ns import qn

    with source.reading("a Word"):
        document = docx.Document(io.BytesIO(source.read())).element
        for hidden in document.xpath(_NOT_SHOWN):
            hidden.getparent().remove(hidden)
        paragraphs: dict[object, list[str]] = {paragraph: [] for paragraph in document.iter(qn("w:p"))}
        for run in document.xpath("//w:p//w:r"):  # at any depth: in links, insertions, fields and forms
            choices = run.xpath("w:fldChar/w:ffData/w:ddList/w:listEntry/@w:val")
            chosen = run.xpath("w:fldChar/w:ffData/w:ddList/w:result/@w:val") if choices else []
            text = choices[int(chosen[0]) if chosen else 0] if choices else run.text
            paragraphs[next(run.iterancestors(qn("w:p")))].append(text)
        return list(map("".join, paragraphs.values()))
