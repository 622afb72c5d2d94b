"""JSON, JSON Lines, and tables that are already in memory."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from jaxtopics import limits
from jaxtopics.io.readers.source import Source
from jaxtopics.io.readers.table import SAMPLE_ROWS, Hints, Table
from jaxtopics.metadata.cells import as_list, listed, plain, unique_names
from jaxtopics.types import InputError

# Numbers stay as they were typed, so that no id is rounded.
_decoder = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
_ASSIGNMENT = re.compile(r"\s*(?:var |const |let )?[\w$.]+ *= *(?=[\[{])")  # as in the archives of Twitter


def read_json_lines(source: Source, hints: Hints) -> Table:
    if not _is_json(source.head.lstrip().partition("\n")[0]) and source.head.lstrip().startswith("["):
        return read_json(source, hints)
    lines = enumerate(source.lines(), 1)
    values = (_decode(source, line, number) for number, line in lines if not line.isspace())
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(first[0], list):
        return _from_array(first[0])
    return from_records(chain(first, values))


def read_json(source: Source, hints: Hints) -> Table:
    with source.text() as file:
        content = file.read()
    if assignment := _ASSIGNMENT.match(content):
        content = content[assignment.end() :].rstrip().removesuffix(";")
    first, _, rest = content.strip().partition("\n")
    if rest and _is_json(first):
        return read_json_lines(source, hints)
    value = _decode(source, content, 1)
    if not isinstance(value, dict):
        return _from_array(value if isinstance(value, list) else [value])
    return from_mapping(value, hints)


def _from_array(items: list[Any]) -> Table:
    """Lists are tokens, unless they have one length and a column of running text, which makes them rows."""
    if all(isinstance(item, list) for item in items) and len(set(map(len, items))) == 1:
        for cells in zip(*items[:SAMPLE_ROWS], strict=True):
            if 2 * sum(isinstance(cell, str) and " " in cell.strip() for cell in cells) > sum(
                map(bool, cells)
            ):
                return Table(unique_names([""] * len(items[0])), items)
    return from_records(items)


def looks_like_json(source: Source) -> bool:
    head = source.head[assignment.end() if (assignment := _ASSIGNMENT.match(source.head)) else 0 :].lstrip()
    return "".join(head[:200].split()).startswith(('{"', '[{"', '["', '[["')) or bool(
        re.match(r"\[\s*\[\s*\d+\s*,", head)
    )


def _is_json(text: str) -> bool:
    try:
        _decoder.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _decode(source: Source, text: str, line: int) -> Any:
    try:
        return _decoder.decode(text.rstrip())
    except json.JSONDecodeError as error:
        raise source.error(
            line + error.lineno - 1, f"invalid JSON at column {error.colno} ({error.msg})."
        ) from None
    except RecursionError:
        raise source.error(line, "the JSON is nested too deeply.") from None


def from_mapping(mapping: Mapping[Any, Any], hints: Hints) -> Table:
    """Columns by name, documents by id, a wrapper around one list of documents, or a single record."""
    keys, values = [str(key) for key in mapping], list(mapping.values())
    lists = {key: as_list(value) for key, value in zip(keys, values, strict=True) if _is_column(value)}
    known = hints.known_names(keys)
    if set(keys) - {"index"} == {"columns", "data"} <= lists.keys():  # pandas' orient="split"
        if any(not _is_column(row) or len(row) != len(lists["columns"]) for row in lists["data"]):
            raise InputError(
                f"Each row of 'data' must have a cell for each of {listed(map(str, lists['columns']))}."
            )
        return Table(unique_names(map(str, lists["columns"])), lists["data"])
    if len(lists) == len(keys) and len(set(map(len, lists.values()))) <= 1 and (known or len(keys) > 1):
        return Table(unique_names(keys), zip(*lists.values(), strict=True))
    if (
        lists
        and len(lists) < len(keys)
        and known
        and not any(isinstance(v[0], dict) for v in lists.values() if v)
    ):
        return from_records([mapping])
    if len(lists) == 1:
        return from_records(*lists.values())
    if lists:
        raise InputError(
            f"Expected one list of documents, or columns of one length, but found {listed(lists)}."
        )
    if known and all(isinstance(value, dict) for value in values):  # pandas' default: column → row → cell
        rows = dict.fromkeys(chain.from_iterable(values))
        return Table(unique_names(keys), ([column.get(row) for column in values] for row in rows))
    if known:
        return from_records([mapping])
    records = (value if isinstance(value, dict) else {"text": value} for value in values)
    return from_records({"id": key, **record} for key, record in zip(keys, records, strict=True))


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def from_records(records: Iterable[Any]) -> Table:
    """One column for each key, in any letter case. The key "b" inside "a" is the column "a.b"."""
    names: list[str] = []
    places: dict[str, int] = {}  # of each key as it is spelled
    usual_places: dict[str, int] = {}

    def row(record: Any) -> list[Any]:
        fields = _flatten(record) if isinstance(record, dict) else {"text": record}
        for key in () if fields.keys() <= places.keys() else fields:
            if key not in places:
                place = usual_places.setdefault(plain(key), len(names))
                if place == len(names) or names[place] in fields:
                    place = len(names)
                    names.append(key)
                    limits.check_columns(len(names))
                places[key] = place
        cells = [None] * len(names)
        for key, value in fields.items():
            cells[places[key]] = value
        return cells

    rows: Iterator[list[Any]] = map(row, records)
    return Table(names, chain(list(islice(rows, SAMPLE_ROWS)), rows))


def _flatten(record: dict[Any, Any], prefix: str = "", depth: int = 2) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in record.items():
        if depth and isinstance(value, dict):
            fields |= _flatten(value, f"{prefix}{key}.", depth - 1)
        else:
            fields[f"{prefix}{key}"] = value
    return fields


def from_frame(frame: Any) -> Table:
    """A pandas, Polars or Arrow table. A pandas index is a column if it has a name."""
    if hasattr(frame, "iloc"):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        names, columns = frame.columns, [column for _, column in frame.items()]
    elif hasattr(frame, "column_names"):
        names = frame.column_names
        columns = [frame[name] for name in names]
    else:
        frame = frame.collect() if hasattr(frame, "collect") else frame
        names, columns = frame.columns, frame.get_columns()
    return Table(unique_names(map(str, names)), zip(*map(as_list, columns), strict=True))
