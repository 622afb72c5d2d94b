import subprocess
import sys
from pathlib import Path

import pytest

from jaxtopics.io.prepare import prepare
from tests.fitting.planted import corpus


@pytest.fixture
def prepared(tmp_path):
    """The planted corpus in 16 shards."""
    return prepare((corpus().counts[first : first + 40] for first in range(0, 640, 40)), tmp_path / "corpus")


@pytest.fixture
def start(prepared, tmp_path):
    """Starts a task of `worker.py` beside the prepared corpus."""
    started = []

    def start(task, *arguments):
        command = [sys.executable, "-m", "tests.fitting.worker", task, str(tmp_path), *map(str, arguments)]
        started.append(subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
