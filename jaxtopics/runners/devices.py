"""Which devices a fit uses, and whether its data and its topics fit them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxtopics.layout.platform import USABLE_SHARE, call_bytes, device_memory
from jaxtopics.memory import require_memory
from jaxtopics.runners.backend import Backend
from jaxtopics.storage import digest_of
from jaxtopics.types import InputError, float_type

DATA_SHARE = TOPICS_SHARE = 0.25  # of an accelerator's memory; the blocks in a call take the rest
HOST_SHARE = 0.5
HOST_BYTES = 40  # for each non-zero count, while it is read and packed
LEAST_CALL = 1 << 14  # slots; with fewer, an accelerator would mostly wait for its kernels to start
SPARE_TABLES = 4  # (V, K) arrays that a step makes and drops


class Size(NamedTuple):
    """What decides the memory of a fit."""

    num_documents: int
    num_entries: int
    num_words: int
    width: int
    num_folds: int = 1
    document_share: float = 1  # of the width, which a document's counts have
    row_share: float = 1  # of the words, which have a row in a table

    @property
    def data_bytes(self) -> float:
        """The blocks, and each row's topic counts before and after a step."""
        slots = np.clip(self.num_entries / self.num_documents / 3, 8, 32)
        rows = max(self.num_entries / slots + self.num_documents / 2, self.num_documents)
        return rows * (slots + self.document_share * self.width) * 2 * float_type().itemsize

    @property
    def host_bytes(self) -> float:
        return HOST_BYTES * (self.num_entries + self.num_documents)

    @property
    def topic_bytes(self) -> float:
        """Each fold's counts, their sum and the momentum, before and after a step."""
        tables = 2 * (self.num_folds + 2) + SPARE_TABLES
        return tables * self.row_share * self.num_words * self.width * float_type().itemsize


def choose_devices(devices: Any = None) -> list[Any]:
    """By default all of them, on every host, unless `jax.default_device` names one."""
    if devices is None:
        chosen = jax.config.jax_default_device
        return [chosen] if hasattr(chosen, "platform") else jax.devices(chosen)
    devices = list(devices) if isinstance(devices, Sequence | np.ndarray) else [devices]
    if (
        not all(isinstance(each, jax.Device) for each in devices)
        or len({each.platform for each in devices}) != 1
    ):
        raise InputError(
            f"devices is {devices!r:.60}; expected devices of one kind, such as jax.local_devices()[:2]."
        )
    if len(set(devices)) < len(devices) or not local(devices):
        raise InputError("devices must list each device once, and at least one of this process's.")
    if num_hosts(devices) > 1 and set(devices) != set(jax.devices(devices[0].platform)):
        raise InputError(
            "A fit on several hosts uses all their devices. Leave `devices` out, or list only local ones."
        )
    return devices


def local(devices: Sequence[Any]) -> list[Any]:
    return [device for device in devices if device.process_index == device.client.process_index()]


def num_hosts(devices: Sequence[Any]) -> int:
    return len({device.process_index for device in devices})


def choose_topic_shards(wanted: int | None, size: Size, num_topics: int, devices: Sequence[Any]) -> int:
    """The fewest that hold the topics. They stay within a host, because every update of a document crosses them."""
    common = math.gcd(len(local(devices)), size.width, num_topics)
    possible = [number for number in range(1, common + 1) if common % number == 0]
    if wanted is not None:
        if wanted not in possible:
            raise InputError(
                f"topic_shards is {wanted!r}, but must divide the number of topics ({num_topics}), those that the "
                f"method explores with ({size.width}) and the local devices ({len(local(devices))})."
            )
        return wanted
    if devices[0].platform == "cpu":  # its devices share one memory
        return 1
    room = TOPICS_SHARE * device_memory(local(devices)[0])
    return next((number for number in possible if size.topic_bytes / number <= room), common)


def fits_in_memory(size: Size, devices: Sequence[Any], host_memory: float) -> bool:
    device = local(devices)[0]
    if device.platform == "cpu":
        return size.host_bytes + size.data_bytes / num_hosts(devices) <= host_memory
    return size.host_bytes <= host_memory and size.data_bytes / len(devices) <= DATA_SHARE * device_memory(
        device
    )


def reserve_room(size: Size, backend: Backend, held: Size | None, working_bytes: float = 0) -> None:
    """Refuses a fit whose tables, with the documents that it has `held`, do not fit the host or the devices.

    An accelerator's calls then get what is left.
    """
    on_host, on_devices = (0.0, 0.0) if held is None else (held.host_bytes, held.data_bytes)
    on_devices += working_bytes
    job = f"Fitting {size.width:,} topics, surplus ones included, to {size.num_words:,} words"
    advice = "Use fewer topics, or a smaller vocabulary (max_words)."
    if on_host + on_devices > size.topic_bytes:
        job = f"Fitting {size.num_documents:,} documents by this method"
        advice = "Fit a sample of them, or use the default method of LDA with stream=True."
    documents, topics = backend.shape
    if backend.on_cpu:
        require_memory(on_host + on_devices + size.topic_bytes, job, advice)
    else:
        require_memory(on_host, job, advice)
        backend.resident = on_devices / documents + size.topic_bytes / topics
        least = backend.resident + call_bytes(LEAST_CALL, size.width) / topics
        require_memory(least / USABLE_SHARE, job, advice, backend.memory)


def backend_for(
    devices: Sequence[Any], num_threads: int | None, num_words: int, topic_shards: int = 1
) -> Backend:
    if len(devices) == 1:
        return Backend(num_threads, devices[0])
    from jaxtopics.runners.mesh import MeshBackend

    return MeshBackend(devices, num_words, topic_shards)


def require_same_on_all_hosts(description: str) -> None:
    """Hosts that disagree would wait for each other for ever, or add up unrelated counts."""
    from jax.experimental.multihost_utils import process_allgather

    digests = process_allgather(np.frombuffer(digest_of(description).encode(), np.uint8))
    if (digests != digests[0]).any():
        raise InputError(
            "The hosts were given different data, settings or checkpoints. Run the same call on each, with paths "
            "that all of them share; or, for separate fits, pass devices=jax.local_devices()."
        )
