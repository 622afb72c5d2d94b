"""The layout that suits a device: a CPU takes one block at a time, and an accelerator as many as fit."""

from __future__ import annotations

from typing import Any

import jax

from jaxtopics.layout.packing import Layout
from jaxtopics.memory import host_memory
from jaxtopics.types import float_type

CALL_SHARE, CALL_COPIES = 0.45, 4  # of an accelerator's memory; (slots, width) arrays alive at once
USABLE_SHARE = 0.9  # of its memory, since free memory comes in pieces
MAX_SLOTS_PER_CALL = 1 << 22
ASSUMED_MEMORY = 8 << 30


def current_device() -> Any:
    """The device that JAX puts new arrays on, which `jax.default_device` can change."""
    chosen = jax.config.jax_default_device
    return chosen if hasattr(chosen, "platform") else jax.local_devices(backend=chosen)[0]


def device_memory(device: Any) -> int:
    if device.platform == "cpu":
        return host_memory()
    return (device.memory_stats() or {}).get("bytes_limit", ASSUMED_MEMORY)


def call_bytes(slots: int, width: int) -> int:
    """The working memory of a call."""
    return slots * CALL_COPIES * width * float_type().itemsize


def accelerator_layout(width: int, memory: int, resident: float = 0) -> Layout:
    """Calls as large as the memory beside the `resident` bytes allows, since each turn of a loop launches kernels."""
    room = min(CALL_SHARE * memory, USABLE_SHARE * memory - resident)
    return Layout(slots_per_call=max(min(int(room / call_bytes(1, width)), MAX_SLOTS_PER_CALL), 1))


def current_layout(width: int) -> Layout:
    """For data that the caller's own program will use, on the current device."""
    device = current_device()
    return Layout() if device.platform == "cpu" else accelerator_layout(width, device_memory(device))
