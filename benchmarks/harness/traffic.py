"""What a compiled GPU program launches and moves, read from its optimised HLO."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_INSTRUCTION = re.compile(r"\s*(?:ROOT )?%(\S+) = (.+?) ([\w-]+)\((.*?)\)(?:, (.*))?$")
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+))\[([\d,]*)\]")
_FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier", "after-all"}


class Kernel(NamedTuple):
    """One instruction that the device launches."""

    name: str
    launches: float
    bytes_a_launch: int  # its operands and its results, each counted once


class Traffic(NamedTuple):
    kernels: list[Kernel]
    waits: float  # conditions that the host reads back from the device


def read(text: str, unknown_turns: float) -> Traffic:
    """A loop whose length the compiler does not know takes `unknown_turns`. A condition takes its dearer side."""
    computations = {
        match[2]: [found.groups() for line in match[3].splitlines() if (found := _INSTRUCTION.match(line))]
        for match in re.finditer(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", text, re.M | re.S)
    }

    def visit(name: str, times: float) -> Iterator[Kernel | float]:
        sizes = {own: _bytes(shape) for own, shape, *_ in computations[name]}
        for own, _, kind, operands, rest in computations[name]:
            if kind == "while":
                known = re.search(r'"known_trip_count":\{"n":"(\d+)"', rest)
                turns = int(known[1]) if known else unknown_turns
                yield 0.0 if known else times * (turns + 1)
                yield from visit(re.findall(r"body=%([\w.-]+)", rest)[0], times * turns)
            elif kind == "conditional":
                names = re.findall(r"%([\w.-]+)", rest.partition("metadata")[0])
                yield float(times)
                yield from max((list(visit(side, times)) for side in names), key=len)
            elif kind == "call":
                yield from visit(re.findall(r"to_apply=%([\w.-]+)", rest)[0], times)
            elif kind not in _FREE:
                moved = sizes[own] + sum(sizes[each] for each in set(re.findall(r"%([\w.-]+)", operands)))
                yield Kernel(own, times, moved)

    events = list(visit(re.findall(r"^ENTRY %(\S+)", text, re.M)[0], 1))
    kernels = [event for event in events if isinstance(event, Kernel)]
    return Traffic(kernels, sum(event for event in events if isinstance(event, float)))


def _bytes(shape: str) -> int:
    return sum(
        int(bits or 8) // 8 * math.prod(map(int, filter(None, sizes.split(","))))
        for bits, sizes in _ARRAY.findall(shape)
    )
