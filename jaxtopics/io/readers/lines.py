"""Text files with a document on each line, the check that a file is one, and MALLET's lines."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, pairwise

from jaxtopics.io.readers.source import Source
from jaxtopics.io.readers.table import Hints, Table
from jaxtopics.patterns import UnicodePattern
from jaxtopics.types import InputError

_MALLET = re.compile(r"\s*([^\s,]+)[\s,]+([^\s,]+)[\s,]*(.*)", re.DOTALL)
_MALLET_WITH_TABS = re.compile(r"([^\t]*)\t([^\t]*)\t(.*)", re.DOTALL)
_OPENING = re.compile(r".{1,80}?(?:[:：>](?=\s|$)|\t| = )|\s*<\w+|__\w+?__")
_FIELD = re.compile(r"""0[:/.-]0|["']:| = $|^\s*<|^__""")  # a time or date, a key, a tag or a label
_UNFINISHED = UnicodePattern(r"[\p{L}\p{M}\p{N},、，-]")
_INNER_SENTENCE = re.compile(r"\w[.!?][\"'”’)]?\s+[^\Wa-z]|[。！？।] ?\w")
_FEWEST_LINES, _MOST_LINES, _WIDEST_WRAP = 6, 2000, 130


def read_lines(source: Source, hints: Hints) -> Table:
    """A blank line between documents is an empty document, so that row numbers stay line numbers."""

    def rows() -> Iterator[tuple[str]]:
        blanks = 0
        for line in source.lines():
            if line.isspace():
                blanks += 1
            else:
                yield from [("",)] * blanks
                yield (line.removesuffix("\n"),)
                blanks = 0

    return Table(["text"], rows())


def require_independent_lines(source: Source) -> None:
    """Lines that are documents have nothing to do with each other. Any other layout ties them together."""
    lines = [line.rstrip() for line in source.head.split("\n")[:_MOST_LINES]]
    if len(set(lines) - {""}) < _FEWEST_LINES:
        return
    if sign := _shared_opening(lines) or _running_on(lines) or _recurring_frame(lines):
        raise InputError(
            f"{source.name} does not look like one document a line: {sign}. Say how to cut it, with --split "
            "paragraphs, --split 200 for passages of about 200 words, or --split PATTERN for what stands between "
            "documents. Or name its format with --input-format, such as mallet, tsv or lines. In Python these "
            "are split= and format=."
        )


def _shape(line: str) -> str:
    return re.sub(r"\d+", "0", line)


def _opening(line: str) -> str:
    return _shape(match[0]) if (match := _OPENING.match(line)) else ""


def _shared_opening(lines: Sequence[str]) -> str | None:
    """Fields before the text: a time and a sender, an id and a label, or a key."""
    filled = list(filter(None, lines))
    openings = Counter(map(_opening, filled))
    # Headlines often start with a section's name, so a word alone must be on nearly every line, and vary.
    recurring = {
        opening: count for opening, count in openings.items() if count > 1 and opening and "@" not in opening
    }
    has_speakers = len(recurring) > 1 and sum(recurring.values()) > 0.9 * len(filled)
    fields = {*filter(_FIELD.search, openings), *(recurring if has_speakers else ())}
    shared = [line for line in filled if "\t" in line.strip() or _opening(line) in fields or line.isdecimal()]
    ids, labels = zip(*((*line.split(None, 2), "")[:2] for line in filled), strict=True)
    is_labelled = len(set(ids)) == len(ids) >= 3 * len(set(labels)) > 3 and all(
        map(re.compile(r"\d").search, ids)
    )
    if is_labelled or 2 * len(shared) >= len(filled):
        return f"most lines start with fields of the same kind, as in {(shared or filled)[-1].strip()[:50]!r}"
    return None


def _running_on(lines: Sequence[str]) -> str | None:
    """Lines that end because they are full, in text that has sentences or paragraphs."""
    lengths = sorted(filter(None, map(len, lines)))
    width = lengths[len(lengths) * 9 // 10]
    broken = [
        line for line, after in pairwise(lines)
        if after and len(line) + len(after.split()[0][:20]) >= 0.85 * width
        and _UNFINISHED.match(line[-1:]) and not after.lstrip()[0].isupper()
    ]  # fmt: skip
    paragraphs = sum(1 for line, after in pairwise(lines) if after and not line)
    sentences = sum(1 for line in broken if _INNER_SENTENCE.search(line))
    if (
        width <= _WIDEST_WRAP
        and 3 * len(broken) > len(lengths)
        and 15 * sentences + 20 * paragraphs > len(broken)
    ):
        return f"its lines are cut at about {width} characters, as after {broken[0][-40:]!r}"
    return None


def _recurring_frame(lines: Sequence[str]) -> str | None:
    """Short lines that come round in a fixed turn, with other text between them, mark records."""
    places = defaultdict(list)
    for place, line in enumerate(lines):
        if 0 < len(line.strip()) < 80:
            places[_opening(line) or _shape(line)].append(place)
    frames = sorted((rows for rows in places.values() if len(rows) > 1), key=len, reverse=True)
    framing = set(chain(*frames))
    others = [len(line) for row, line in enumerate(lines) if line and row not in framing]
    if 2 * sum(others) < sum(map(len, lines)) or sum(others) < 40 * len(
        others
    ):  # short answers recur by chance
        return None
    for first, second in combinations([rows for rows in frames[:30] if len(rows) >= 5], 2):
        turns = [row in first for row in sorted(first + second)]
        if all(a != b for a, b in pairwise(turns)):
            return f"lines such as {lines[first[0]].strip()!r} and {lines[second[0]].strip()!r} come round in turn"
    return None


def read_mallet(source: Source, hints: Hints) -> Table:
    """Between tabs an id or a label may hold spaces, unless the labels show that the tabs are in the texts."""
    head = [line for line in source.head.split("\n")[:_MOST_LINES] if _MALLET_WITH_TABS.match(line)]
    tabbed, spaced = (
        {match[2] for match in map(form.match, head) if match} for form in (_MALLET_WITH_TABS, _MALLET)
    )
    spaces_in_ids = len(tabbed) < len(spaced)

    def rows() -> Iterator[Sequence[str]]:
        for number, line in enumerate(source.lines(), 1):
            match = _MALLET_WITH_TABS.match(line := line.removesuffix("\n"))
            if not match or (" " in match[1].strip() and not spaces_in_ids):
                match = _MALLET.match(line.rstrip())
            if match:
                yield match.groups()
            elif line.strip():
                raise source.error(number, f"expected an id, a label and a text, but found {line!r:.60}.")

    return Table(["id", "label", "text"], rows())
