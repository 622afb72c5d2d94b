"""Write `api.md` from the public names' signatures and docstrings: python docs/make_api.py"""

from __future__ import annotations

import importlib
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")
SUBMODULES = ("functional", "kernels", "random", "evaluation", "sklearn", "convert", "report", "plot")
HEAD = """# API reference

`python docs/make_api.py` writes this page from the docstrings. Shapes use D documents, V words, K topics and \
N entries of a document; a block has R rows of S slots. A class lists the members that it adds to its bases.
"""


class _Source(str):
    """Text that a signature shows as it is."""

    __repr__ = str.__str__


def _default(value: Any) -> Any:
    """Other objects' representations hold addresses, or differ between versions."""
    if value is inspect.Parameter.empty or isinstance(value, int | float | str | tuple | None):
        return value
    return _Source("...")


def signature(function: Any) -> str:
    """Types are left to the source, but for the shapes of arrays."""
    try:
        found = inspect.signature(function)
    except ValueError:  # a built-in constructor
        return ""

    def shape(annotation: Any) -> Any:
        match = re.fullmatch(r"""\w+\[[\w.]+, ['"](.*?)['"]\]( \| None)?""", str(annotation))
        return _Source(f"[{', '.join(re.sub(r'[#]', '', match[1]).split())}]") if match else found.empty

    parameters = [
        each.replace(annotation=shape(each.annotation), default=_default(each.default))
        for each in found.parameters.values()
        if each.name not in ("self", "cls")
    ]
    return str(inspect.Signature(parameters, return_annotation=shape(found.return_annotation)))


def prose(documented: Any) -> str:
    """The object's own docstring, with sections such as `Args:` as lists."""
    text = inspect.cleandoc(documented.__doc__ or "")
    if re.fullmatch(r"\w+\(.*\)", text, re.DOTALL):  # made up by dataclass or NamedTuple
        return ""
    text = re.sub(r"\n {8,}", " ", text)
    return re.sub(r"^ {4}(\*{0,2}\w+(?:, \w+)*): ", r"- `\1`: ", text, flags=re.MULTILINE)


def members(cls: type) -> Iterator[str]:
    for name, member in vars(cls).items():
        if name.startswith(("_", "tree_")):
            continue
        if isinstance(member, property | cached_property):
            line, text = f"`{name}`", prose(member)
        elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            method = getattr(cls, name)
            if not method.__module__.startswith("jaxtopics"):
                continue
            line, text = f"`{name}{signature(method)}`", prose(method)
        else:
            continue
        yield f"- {line}" + (": " + re.sub(r"\n(?=.)", "\n  ", text) if text else "")


def sections(name: str) -> Iterator[str]:
    module = importlib.import_module(name)
    yield from (f"## {name}", prose(module))
    for public in module.__all__:
        value = getattr(module, public)
        if not callable(value):
            continue
        yield from (f"### {public}", f"```\n{public}{signature(value)}\n```", prose(value))
        if inspect.isclass(value):
            bases = [
                f"`{base.__name__}`" for base in value.__bases__ if base.__module__.startswith("jaxtopics")
            ]
            yield f"Extends {', '.join(bases)}." if bases else ""
            yield "\n".join(members(value))


def render() -> str:
    names = ["jaxtopics", *(f"jaxtopics.{name}" for name in SUBMODULES)]
    contents = ", ".join(f"[{name}](#{name.replace('.', '')})" for name in names)
    parts = [HEAD.strip(), contents, *(part for name in names for part in sections(name))]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
