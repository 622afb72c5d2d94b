"""From a table's cell to the text that a reader would see in it."""

from __future__ import annotations

import html
import re

_PLACEHOLDER = re.compile(
    r"\s*[\[<(]\s*(?:no (?:abstract|title|summary)(?: available)?|(?:abstract )?not available"
    r"|(?:removed|deleted)(?: by \w+)?|\w+ omitted)\s*[\]>)]\.?\s*|\s*no abstract(?: is)?(?: available)?\.?\s*",
    re.IGNORECASE,
)
_BLOCKS = """address article aside blockquote br dd div dt figcaption footer h1 h2 h3 h4 h5 h6 header hr li nav
option p pre section td th title tr"""
_ELEMENTS = "|".join(f"{_BLOCKS} a b body code em font html i img span strong sub sup table u ul".split())
# Angle brackets alone are no sign of markup: people write x<y, vector<int> and <name>.
_TAG = re.compile(rf"""<(?:/(?:{_ELEMENTS})>|(?:{_ELEMENTS})\s+[\w-]+=["']|(?:p|br) ?/?>)""", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z]\w{1,30});")
_COPYRIGHT = re.compile(
    r"(?<=[.?!])\s+(?:(?:Crown )?Copyright:? ?(?:©|\([Cc]\)|\d{4})|©|\([Cc]\) \d{4}).{0,250}$"
)


def is_placeholder(text: str) -> bool:
    """Whether this is what an export writes in place of a missing text."""
    return len(text) < 40 and _PLACEHOLDER.fullmatch(text) is not None


def without_markup(text: str) -> str:
    if "&" in text and not _TAG.search(text):
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return visible_text(text) if "<" in text and _TAG.search(text) else text


def visible_text(markup: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(markup)
    page.strip_tags(["script", "style", "noscript", "template"])
    for block in page.css(",".join(_BLOCKS.split())):
        block.insert_before("\n\n" if block.tag == "p" else "\n")
        block.insert_after("\n" * (block.tag != "br"))
    return re.sub(r"\n\s*\n", "\n\n", page.text()).strip()


def without_copyright(abstract: str) -> str:
    """Publishers end an abstract with their notice, and their names would make a topic."""
    start = max(len(abstract) - 300, 0)
    return abstract[: notice.start()] if (notice := _COPYRIGHT.search(abstract, start)) else abstract
