"""Counting compilations, on any thread."""

from contextlib import contextmanager

import jax


@contextmanager
def count_compilations():
    """Yields a list that gains the name of each program that is compiled."""
    names = []

    def listen(event, duration, **details):
        if event == "/jax/core/compile/backend_compile_duration":
            names.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
