"""The processes that the tests start: `python -m tests.fitting.worker TASK FOLDER [HOST PORT]`."""

import dataclasses
import sys
from pathlib import Path

import jax
import numpy as np


def whole_fits(folder):
    import jaxtopics as jt
    from tests.fitting.planted import MODEL, SETTINGS, corpus, one_step

    def fit(documents, **more):
        return jt.fit(MODEL, documents, **SETTINGS, **more).topics

    found = {"step": one_step()}
    fit(corpus().counts, checkpoint=folder / "mesh.npz", callback=lambda progress: progress.step == 10)
    return found | {
        "whole": fit(corpus().counts),
        "resumed": fit(corpus().counts, checkpoint=folder / "mesh.npz"),
    }


def devices(folder):
    import jaxtopics as jt
    from tests.fitting.planted import MODEL, SETTINGS, one_step

    held = []

    def watch(progress):
        held.append([shard.data.shape for shard in progress.state.inner.shared.counts.addressable_shards])

    found = {"split_step": one_step(topic_shards=2)} | whole_fits(folder)
    found["only_topics_split"] = one_step(topic_shards=2, devices=jax.devices()[:2])
    split = jt.fit(MODEL, folder / "corpus", stream=True, topic_shards=2, callback=watch, **SETTINGS)
    return found | {"streamed": split.topics, "held": held[-1]}


def extensions(folder):
    """A model with a value for each document and one with rows of its own, on one device and on four."""
    import jaxtopics as jt
    from tests.contract.case import all_cases

    found = {}
    for case in all_cases():
        if isinstance(case.model, jt.DMR | jt.PolylingualLDA):
            model = dataclasses.replace(case.model, num_topics=4)
            for name, devices in ("one", jax.devices()[:1]), ("four", jax.devices()):
                held = []
                found[f"{case}, {name}"] = jt.fit(
                    model, case.corpus(), max_steps=6, options=case.options | {"surplus": 1.0}, **case.side_info,
                    devices=devices, topic_shards=min(len(devices), 2),
                    callback=lambda progress, held=held: held.append(progress.state.shared.counts),
                ).topics  # fmt: skip
            found[f"{case}, share"] = held[-1].addressable_shards[0].data.size / held[-1].size
    return found


def hosts(folder, host, port):
    import jaxtopics as jt
    from jaxtopics.io.prepared import PreparedCorpus
    from jaxtopics.layout.streams import Stream
    from tests.fitting.planted import MODEL, SETTINGS, corpus

    jax.distributed.initialize(
        f"127.0.0.1:{port}", 2, int(host), cluster_detection_method="deactivate",
        coordinator_bind_address=f"127.0.0.1:{port}", initialization_timeout=60,
    )  # fmt: skip
    shards, read = set(), Stream.read
    Stream.read = lambda stream, spans: shards.update(spans[:, 0].tolist()) or read(stream, spans)
    found = whole_fits(folder) | {
        "streamed": jt.fit(MODEL, folder / "corpus", stream=True, **SETTINGS).topics,
        "shards": sorted(shards),
        "num_slices": len(PreparedCorpus(folder / "corpus").shards),
    }
    try:
        jt.fit(MODEL, corpus().counts, seed=int(host))
    except jt.InputError as error:
        found["refusal"] = str(error)
    return found


def checkpoints(folder):
    """Says each step, so that it can be killed after any."""
    import jaxtopics as jt
    from tests.fitting.planted import MODEL, SETTINGS

    jt.fit(
        MODEL, folder / "corpus", stream=True, checkpoint=folder / "fit.npz", checkpoint_seconds=0,
        callback=lambda progress: print(progress.step, flush=True), **SETTINGS,
    )  # fmt: skip
    return {}


if __name__ == "__main__":
    task, folder, *rest = sys.argv[1:]
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_disable_most_optimizations", True)
    jax.config.update("jax_num_cpu_devices", 4 if task in ("devices", "extensions") else 1)
    np.savez(Path(folder, "-".join([task, *rest[:1]])), **globals()[task](Path(folder), *rest))
