import gc
import signal

import jax
import pytest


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


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    """The commands that the tests start must neither read nor fill the user's cache of programs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.mktemp("programs")))
        yield


@pytest.fixture(scope="module", autouse=True)
def own_programs():
    """No module inherits another's compiled programs.

    JAX's caches ignore `quick_compilation`, whose programs round differently, so results would follow the
    modules' order. Each program also holds memory maps, and XLA crashes at Linux's usual limit of 65,530.
    """
    yield
    jax.clear_caches()
    gc.collect()
