import io
import json
import zipfile

import numpy as np
import pytest

from jaxtopics import storage
from jaxtopics.types import InputError

ARRAYS = {
    "topics": np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3)),
    "state/step": np.array(2**40),
    "empty": np.zeros((0, 4), bool),
}
METADATA = {"vocabulary": ["naïve", "水", "a\0"], "alpha": 0.1, "nested": {"none": None}}


@pytest.fixture
def path(tmp_path):
    storage.save(tmp_path / "model", ARRAYS, METADATA, kind="model")
    return tmp_path / "model"


def assert_whole(path):
    arrays, metadata = storage.load(path, kind="model")
    assert metadata == METADATA and list(arrays) == list(ARRAYS)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)


def rewrite(path, name, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w", compression) as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def test_round_trip_is_one_file_that_numpy_opens(path):
    assert_whole(path)
    assert list(path.parent.iterdir()) == [path]
    with np.load(path) as archive:
        np.testing.assert_array_equal(archive["topics"], ARRAYS["topics"])


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path):
    with pytest.raises(ValueError, match="pickle"):
        storage.save(path, {"fine": np.ones(3), "bad": np.array([{}])}, {}, kind="model")
    with pytest.raises(KeyboardInterrupt), storage.atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert_whole(path)
    assert list(path.parent.iterdir()) == [path]


def test_replacing_keeps_permissions_and_links(path):
    path.chmod(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    storage.save(link, {}, {"new": 1}, kind="model")
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert storage.load(path, kind="model") == ({}, {"new": 1})


def test_damage_anywhere_is_refused_or_harmless(path):
    content = path.read_bytes()
    for place in range(0, len(content), 3):
        path.write_bytes(content[:place])
        with pytest.raises(InputError, match="truncated"):
            storage.load(path, kind="model")
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :])
        try:
            assert_whole(path)
        except InputError as error:
            assert str(path) in str(error)


def test_missing_foreign_and_newer_files(path):
    with pytest.raises(InputError, match="holds a jaxtopics model, where a checkpoint"):
        storage.load(path, kind="checkpoint")
    with pytest.raises(InputError, match="no model file"):
        storage.load(path.with_name("absent"), kind="model")
    np.savez(path.with_name("other.npz"), x=1)
    with pytest.raises(InputError, match="not a jaxtopics model"):
        storage.load(path.with_name("other.npz"), kind="model")
    rewrite(path, "header.json", lambda header: json.dumps(json.loads(header) | {"version": 99}))
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        storage.load(path, kind="model")


def test_absurd_sizes_are_refused_before_memory_is_taken(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_2_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**12,)})
    rewrite(path, "topics.npy", lambda _: header.getvalue())
    with pytest.raises(InputError, match="claims the shape"):
        storage.load(path, kind="model")
    rewrite(path, "topics.npy", lambda _: bytes(10**6), zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match="more bytes than it has"):
        storage.load(path, kind="model")
