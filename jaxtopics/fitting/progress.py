"""The progress bar."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from jaxtopics.fitting.driver import Callback, Progress


@contextmanager
def progress_bar(
    show: bool | None, max_steps: int, objective: str, title: str = "Fitting"
) -> Iterator[Callback]:
    """A callback that draws on standard error. With None, it draws only in a terminal or a notebook."""
    if show is None:
        show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not show:
        yield lambda progress: None
        return
    from tqdm import tqdm

    with tqdm(total=max_steps, desc=title, unit="step") as bar:

        def draw(progress: Progress) -> None:
            bar.set_postfix_str(f"{objective} {progress.objective:.4f}", refresh=False)
            bar.update(progress.step - bar.n)

        yield draw
        bar.total = bar.n  # a fit that converged early is complete
