import socket
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.runners.devices import Size, choose_topic_shards, fits_in_memory
from tests.fitting.planted import MODEL, NUM_TOPICS, NUM_WORDS, corpus, distance_from_truth, one_step

pytestmark = pytest.mark.usefixtures("quick_compilation")


def assert_agrees_with_one_device(found):
    np.testing.assert_allclose(found["step"], one_step(), rtol=1e-4, atol=1e-7)
    assert distance_from_truth(found["whole"]) < 0.06 and distance_from_truth(found["streamed"]) < 0.06
    np.testing.assert_array_equal(found["resumed"], found["whole"])


def test_four_devices_agree_with_one_and_can_split_the_topics(start, tmp_path):
    assert start("devices").wait(300) == 0
    found = np.load(tmp_path / "devices.npz")
    assert_agrees_with_one_device(found)
    for name in "split_step", "only_topics_split":
        np.testing.assert_allclose(found[name], one_step(), rtol=1e-4, atol=1e-7)
    assert found["held"].shape == (4, 2) and (found["held"] < [NUM_WORDS + 1, NUM_TOPICS]).all()


@pytest.mark.slow
def test_extensions_split_their_documents_and_topics_too(start, tmp_path):
    assert start("extensions").wait(300) == 0
    found = np.load(tmp_path / "extensions.npz")
    for case in "DMR-crossfit", "PolylingualLDA-crossfit":
        np.testing.assert_allclose(found[f"{case}, four"], found[f"{case}, one"], atol=1e-3)
        assert found[f"{case}, share"] == 0.5


@pytest.mark.slow
def test_two_hosts_agree_with_one_and_read_their_own_shards(start, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    assert [process.wait(300) for process in [start("hosts", host, port) for host in (0, 1)]] == [0, 0]
    first, second = (np.load(tmp_path / f"hosts-{host}.npz") for host in (0, 1))
    assert_agrees_with_one_device(first)
    for name in "whole", "streamed":
        np.testing.assert_array_equal(first[name], second[name])
    assert sorted([*first["shards"], *second["shards"]]) == list(range(first["num_slices"]))
    assert "different data, settings" in str(first["refusal"])


def test_memory_decides_on_streaming_and_on_splitting_the_topics():
    card = SimpleNamespace(
        platform="gpu",
        process_index=0,
        client=jax.devices()[0].client,
        memory_stats=lambda: {"bytes_limit": 60e9},
    )
    tweets = Size(10**7, 10**8, 10**5, 192, 8)
    assert not fits_in_memory(tweets, [card], 1e12) and fits_in_memory(tweets, [card] * 8, 1e12)
    assert not fits_in_memory(tweets, [card] * 8, 1e9)
    assert choose_topic_shards(None, tweets, 128, [card] * 8) == 1
    assert choose_topic_shards(None, tweets._replace(num_words=10**6, width=480), 320, [card] * 8) == 4


@pytest.mark.parametrize(
    ("where", "cause"), [({"devices": "gpu"}, "expected devices"), ({"topic_shards": 3}, "must divide")]
)
def test_impossible_placements_are_refused(where, cause):
    with pytest.raises(jt.InputError, match=cause):
        jt.fit(MODEL, corpus().counts, **where)
