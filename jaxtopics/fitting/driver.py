"""The one loop that fits every model: phases, stopping, progress, checkpoints and Ctrl-C."""

from __future__ import annotations

import dataclasses
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxtopics.algorithms import Algorithm
from jaxtopics.runners.backend import Backend, release_free_memory, reuse_freed_memory
from jaxtopics.types import Key, Tree

if TYPE_CHECKING:
    from jaxtopics.fitting.checkpoint import Checkpoint

# With the state, all that a fit has to keep.
POSITION = "phase", "phase_start", "converged", "objectives", "seconds"
CLIMBING = 0.02  # a step's share of its phase's whole change
StopReason = Literal["converged", "max_steps", "callback", "interrupted"]


class Progress(NamedTuple):
    """What a callback is told after each step. It returns True to stop the fit."""

    step: int  # steps taken so far
    objective: float
    state: Tree  # the algorithm's
    parameters: Callable[[], Tree]  # what the fit would return if it stopped now


Callback = Callable[[Progress], bool | None]


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """How a fit went."""

    objective_name: str
    objective: Float[np.ndarray, " steps"]  # per token, at the start of each step
    seconds: Float[np.ndarray, " steps"]  # since the fit began, compilation included
    stop_reason: StopReason

    def __len__(self) -> int:
        return len(self.objective)


@dataclasses.dataclass
class Driver:
    """A fit under way."""

    algorithm: Algorithm
    data: Tree
    backend: Backend
    seed: int = 0
    max_steps: int | None = None
    tolerance: float | None = None
    callbacks: tuple[Callback, ...] = ()
    checkpoint: Checkpoint | None = None

    state: Tree = None
    phase: int = 0
    phase_start: int = 0  # the steps taken before it
    converged: bool = False  # whether a phase has
    objectives: list[float] = dataclasses.field(default_factory=list)
    seconds: list[float] = dataclasses.field(default_factory=list)

    def run(self, topics: Float[Array, "K V"] | None = None) -> tuple[Tree, History]:
        """The parameters and the history. After Ctrl-C, they are those of the last whole step."""
        self._started, checkpoint = time.perf_counter(), self.checkpoint
        reuse_freed_memory()
        if self.state is None:
            self.state = self.algorithm.init(self._key(0), self.data, topics, run=self.backend)
        if checkpoint is not None and checkpoint.saved:
            self._resume(checkpoint)
        self._started -= self.seconds[-1] if self.seconds else 0
        try:
            while (reason := self._take_step()) is None:
                if checkpoint is not None and checkpoint.is_due(self.backend):
                    self._save(checkpoint)
        except KeyboardInterrupt:
            if self.backend.num_hosts > 1:  # the other hosts may be at any point, or gone
                raise
            reason = "interrupted"
        if checkpoint is not None:
            self._save(checkpoint)
        history = History(self.algorithm.objective, np.array(self.objectives), np.array(self.seconds), reason)
        return self.parameters(), history

    def parameters(self) -> Tree:
        state = self.state
        for phase in range(self.phase + 1, len(self.algorithm.phases)):
            state = self.algorithm.advance(phase, state, self.data, run=self.backend)
        parameters = self.algorithm.result(state, run=self.backend)
        if self.backend.shape == (1, 1) and self.backend.num_hosts == 1:
            return parameters
        return jax.device_put(self.backend.fetch(parameters))  # a fitted model lives on one device

    def _save(self, checkpoint: Checkpoint) -> None:
        checkpoint.save(self.state, {name: getattr(self, name) for name in POSITION}, self.backend)

    def _resume(self, checkpoint: Checkpoint) -> None:
        """The file holds only arrays. Their structure comes from moving the first state to the saved phase."""
        position = checkpoint.saved["position"]
        for phase in range(1, position["phase"] + 1):
            self.state = self.algorithm.advance(phase, self.state, self.data, run=self.backend)
        self.state = checkpoint.restore(self.state, self.backend)
        vars(self).update({name: position[name] for name in POSITION})

    def _take_step(self) -> StopReason | None:
        """One step, or the move to the next phase."""
        phases, taken = self.algorithm.schedule(self.max_steps), len(self.objectives)
        end = self.phase_start + phases[self.phase].steps
        if self.max_steps is not None and self.phase < len(phases) - 1:
            # An older checkpoint may be further on.
            end = min(end, sum(phase.steps for phase in phases[: self.phase + 1]))
        if self.max_steps is None and end <= taken < end + phases[self.phase].overtime:
            end = taken + _climbing(self.objectives[self.phase_start :])
        settled = phases[self.phase].converges and self._settled(self.objectives[self.phase_start :])
        if settled or taken >= end:
            self.converged |= settled
            if self.phase == len(phases) - 1:
                return "converged" if self.converged else "max_steps"
            state = self.algorithm.advance(self.phase + 1, self.state, self.data, run=self.backend)
            vars(self).update(state=state, phase=self.phase + 1, phase_start=taken)
            return None
        state, info = self.algorithm.step(self._key(1 + taken), self.state, self.data, run=self.backend)
        if np.isnan(objective := float(info.objective)):
            raise FloatingPointError(f"The {self.algorithm.objective} became NaN after {taken} steps.")
        seconds = [*self.seconds, time.perf_counter() - self._started]
        # In one call, so that Ctrl-C cannot come between a state and its count of steps.
        vars(self).update(state=state, objectives=[*self.objectives, objective], seconds=seconds)
        release_free_memory(state)
        progress = Progress(len(self.objectives), objective, state, self.parameters)
        stops = [callback(progress) for callback in self.callbacks]
        return "callback" if any(stops) else None

    def _settled(self, objectives: list[float]) -> bool:
        """Whether the last two steps were both small. The first steps from a random start are small too."""
        tolerance = self.algorithm.tolerance if self.tolerance is None else self.tolerance
        if len(objectives) < 3:
            return False
        before, last = np.abs(np.diff(objectives[-3:]))
        scale = tolerance * max(abs(objectives[-1]), 1)
        if self.tolerance is None:
            scale = max(scale, (self.algorithm.progress_tolerance or 0) * np.ptp(objectives))
        return bool(before < scale and last < scale and last <= before + 0.01 * scale)

    def _key(self, index: int) -> Key:
        """Made on the host, since splitting a key would cost a compilation."""
        words: Tree = np.random.SeedSequence([self.seed, index]).generate_state(2)
        return jax.random.wrap_key_data(words, impl="threefry2x32")


def _climbing(objectives: list[float]) -> bool:
    return len(objectives) > 1 and bool(objectives[-1] - objectives[-2] > CLIMBING * np.ptp(objectives))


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
