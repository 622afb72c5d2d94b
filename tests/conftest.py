import gc
import signal
from pathlib import Path

import jax
import pytest

MAPS = Path("/proc/self/maps")


@pytest.fixture(scope="module")
def quick_compilation():
    """For modules whose programs are tiny, and take far longer to optimise than to run."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell's background job ignores SIGINT, and the tests that send it would then fail or never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module", autouse=True)
def room_to_compile():
    """Each compiled kernel holds memory maps, and XLA crashes at Linux's usual limit of 65,530 in a process."""
    if MAPS.exists() and MAPS.read_bytes().count(b"\n") > 20_000:
        jax.clear_caches()
        gc.collect()
