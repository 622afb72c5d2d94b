"""Names shared by every layer.

Shapes use these axes: D documents, V words, K topics, N entries of one document, and, in a packed
corpus, B blocks of R rows of S slots.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from jaxtyping import Array, Float, PRNGKeyArray

Key: TypeAlias = PRNGKeyArray
Scalar: TypeAlias = Float[Array, ""]
Tree: TypeAlias = Any  # a pytree of arrays


class InputError(ValueError):
    """What the user gave cannot be used. The message says what was given, what was expected and what to do."""
