"""A fit's position on disk. With the same data and settings, the fit goes on from it as if never stopped."""

from __future__ import annotations

import dataclasses
import os
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy import sparse

from jaxtopics import storage
from jaxtopics.fitting.migration import KIND, RETUNED, earlier_shape, first_version, migrated_state
from jaxtopics.layout.packing import Layout
from jaxtopics.runners.backend import Backend
from jaxtopics.storage import digest_of
from jaxtopics.types import InputError, Tree

_RECOUNT = "If you count the texts yourself, give Corpus.from_texts a jaxtopics.Version1Tokenizer(). "
_ADVICE = "Go back to that, or give another path or delete the file to start again."


class Checkpoint:
    """One file, replaced atomically every so many seconds. `identity` names all that the fit's course depends on."""

    def __init__(
        self, path: str | os.PathLike[str], seconds: float, identity: dict[str, Any], layout: Layout
    ) -> None:
        self.path, self.seconds, self.identity = Path(path), seconds, identity
        self.arrays, self.saved = storage.load(path, kind=KIND) if self.path.exists() else ({}, {})
        # The state has the shape of the blocks, so a machine with other cores keeps to the first one's.
        self.layout = Layout(*self.saved["layout"]) if self.saved else layout
        self.shape, self._last = earlier_shape(path), time.monotonic()
        self.first_version = first_version(path)
        if self.saved:
            self._is_older = storage.peek(path, kind=KIND)[0] < storage.VERSION
            self._check(self.saved["identity"])
        else:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # A folder that cannot be written to is better found now.
            tempfile.TemporaryFile(dir=self.path.parent).close()

    def is_due(self, backend: Backend) -> bool:
        """Hosts save together, since the state may be spread over them."""
        return backend.first_hosts(time.monotonic() - self._last >= self.seconds)

    def restore(self, like: Tree, backend: Backend) -> Tree:
        """The saved state, with the structure and placement of `like`."""
        leaves, structure = jax.tree.flatten(like)
        arrays, self.arrays = list(self.arrays.values()), {}
        if self._is_older:
            arrays = migrated_state(arrays, leaves, self.identity)
        if [(each.shape, each.dtype.kind) for each in arrays] != [
            (np.shape(leaf), jax.typeof(leaf).dtype.kind) for leaf in leaves
        ]:
            raise InputError(f"{self.path} holds a state of another shape, from another release. {_ADVICE}")
        return jax.tree.unflatten(structure, map(backend.put_like, arrays, leaves))

    def save(self, state: Tree, position: dict[str, Any], backend: Backend) -> None:
        """A failure, such as a full disk, leaves the older file whole and does not end the fit."""
        leaves = jax.tree.leaves(backend.fetch(state))
        try:
            if backend.num_hosts == 1 or jax.process_index() == 0:
                metadata: dict[str, Any] = {
                    "identity": self.identity,
                    "layout": self.layout,
                    "position": position,
                }
                metadata |= {"shape": self.shape, "first_version": self.first_version}
                storage.save(
                    self.path, {f"state.{i}": leaf for i, leaf in enumerate(leaves)}, metadata, kind=KIND
                )
        except OSError as error:
            warnings.warn(
                f"The checkpoint {self.path} could not be written ({error}). Any older one is whole.",
                stacklevel=2,
            )
        backend.first_hosts(True)  # so that no host goes on to read a file that is not there yet
        self._last = time.monotonic()

    def _check(self, saved: dict[str, Any]) -> None:
        """An earlier release tuned its algorithm otherwise, so there only its kind and its model must agree."""
        for name in {**self.identity, **saved}:
            if self._is_older and (name not in saved or name not in self.identity or RETUNED.fullmatch(name)):
                continue
            if (then := saved.get(name)) != (now := self.identity.get(name)):
                recount = _RECOUNT if name == "corpus" and self.first_version == 1 else ""
                raise InputError(
                    f"{self.path} is from another fit: its {name} was {then}, and is now {now}. {recount}{_ADVICE}"
                )


def describe(node: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each setting in a tree of dataclasses, as plain JSON. Large ones are digests."""
    if dataclasses.is_dataclass(node):
        yield name, type(node).__name__
        for field in dataclasses.fields(node):
            yield from describe(getattr(node, field.name), f"{name}.{field.name}")
    elif node is None or isinstance(node, bool | int | float | str):
        yield name, str(node)
    elif isinstance(node, np.ndarray | np.generic | jax.Array):
        yield name, str(node) if node.ndim == 0 else f"an array with the digest {digest_of(node)}"
    elif isinstance(node, tuple | list | dict):
        parts = [*node.items()] if isinstance(node, dict) else [*enumerate(node)]
        leaves = [str(each) for key, part in parts for each in describe(part, str(key))]
        yield name, f"{len(parts)} values with the digest {digest_of(np.array(leaves, str))}"
    elif sparse.issparse(node):
        yield name, f"a matrix with the digest {digest_of(*sparse.find(node))}"
    elif isinstance(node, jax.tree_util.Partial):  # a schedule of step sizes
        yield name, str([float(node(np.float32(count))) for count in (0, 1, 10, 1000)])
    else:
        yield name, type(node).__name__
