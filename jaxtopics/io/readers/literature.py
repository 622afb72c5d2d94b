"""Exports of references: RIS, Web of Science and PubMed, as title, abstract and year."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from jaxtopics.io.readers.source import Source
from jaxtopics.io.readers.table import Hints, Table
from jaxtopics.types import InputError

COLUMNS = ["title", "abstract", "year", "authors", "journal", "doi", "accession"]
# For each column, the tags that may hold it, the best first.
_TAGS = {
    "ris": ["TI T1 CT BT", "AB N2", "PY Y1 DA", "AU A1", "JF JO T2 JA", "DO", "AN ID"],
    "web-of-science": ["TI", "AB", "PY EA", "AU", "SO", "DI", "UT"],
    "pubmed": ["TI BTI", "AB OAB", "DP", "AU", "JT TA", "LID AID", "PMID"],
}
_STARTS = {
    "ris": re.compile(r"^TY  - ?\w", re.MULTILINE),
    "web-of-science": re.compile(r"^PT \w+\s*\n(?:[A-Z]\w |ER)", re.MULTILINE),
    "pubmed": re.compile(r"^PMID- ?\d", re.MULTILINE),
}
FORMATS = tuple(_TAGS)
_RETYPED_TAG = re.compile(r"^([A-Z][A-Z\d])\s\s[-–—]\s?")  # as a word processor leaves it
_DOI = re.compile(r"10\.\d{4,}/\S+")


def _parser_class(format: str) -> Any:
    import rispy

    class PubMedParser(rispy.RisParser):
        """PubMed's tags have up to four letters."""

        START_TAG = "PMID"

        def parse_line(self, line: str) -> tuple[str | None, str]:
            return (line[:4].strip(), line[5:].strip()) if line[4:5] == "-" else (None, line.strip())

    return {"ris": rispy.RisParser, "web-of-science": rispy.WokParser, "pubmed": PubMedParser}[format]


def guess_format(head: str) -> str | None:
    return next((format for format, start in _STARTS.items() if start.search(head, 0, 2000)), None)


def read_references(format: str, source: Source, hints: Hints) -> Table:
    return Table(COLUMNS, references(format, source))


def references(format: str, source: Source) -> Iterator[list[str]]:
    choices, kind = [tags.split() for tags in _TAGS[format]], _parser_class(format)
    tags = [tag for each in choices for tag in each]
    mapping = {tag: tag for tag in (kind.START_TAG, *tags)}
    parser = kind(mapping=mapping, list_tags=tags, delimiter_tags_mapping={}, skip_unknown_tags=True)
    for number, lines in _records(source, kind.START_TAG):
        with source.reading(f"a {format}"):
            found = parser.parse_lines(iter([*lines, "ER  - "] if format == "pubmed" else lines))
        if not found:
            raise source.error(
                number, "the record that starts here has no end, ER. The file may be cut short."
            )
        title, abstract, date, authors, journal, doi, accession = (_first(found[0], each) for each in choices)
        year, name = re.search(r"\d{4}", " ".join(date)), _DOI.search(" ".join(doi))
        yield [
            " ".join(title), " ".join(abstract), year[0] if year else "", "; ".join(authors),
            " ".join(journal), name[0] if name else "", " ".join(accession),
        ]  # fmt: skip


def _records(source: Source, start: str) -> Iterator[tuple[int, list[str]]]:
    """One at a time, since the parser would hold them all, and drop an unfinished one without a word."""
    first, lines = 0, list[str]()
    opening = re.compile(rf"{start}(?: +-|-| \w+\s*$)")
    for number, line in enumerate(source.lines(), 1):
        line = line.lstrip("\ufeff")  # of files that were joined
        line = _RETYPED_TAG.sub(r"\1  - ", line) if start == "TY" else line
        if opening.match(line):
            if first:
                yield first, lines
            first, lines = number, []
        if first and not line.isspace():
            lines.append(line)
    if not first:
        raise InputError(f"{source.name} has no record: no line starts with {start}.")
    yield first, lines


def _first(record: dict[str, Any], tags: list[str]) -> list[str]:
    value: str | list[str] = next(filter(None, map(record.get, tags)), [])
    return [value] if isinstance(value, str) else list(filter(None, value))
