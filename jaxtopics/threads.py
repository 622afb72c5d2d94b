"""Work that a pool does ahead of the caller's need."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any


def map_ahead[T](
    pool: Executor, function: Callable[..., T], calls: Iterable[tuple[Any, ...]], depth: int
) -> Iterator[T]:
    """The results in order, with at most `depth` more under way, so that memory stays bounded."""
    running: deque[Future[T]] = deque()
    try:
        for arguments in calls:
            running.append(pool.submit(function, *arguments))
            if len(running) > depth:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
