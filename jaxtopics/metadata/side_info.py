"""The keywords of `fit` that have a value for each document."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxtopics.metadata.categories import one_each
from jaxtopics.metadata.covariates import as_columns


def side_info_of_rows(
    keywords: Mapping[str, Any], rows: Int[np.ndarray, " N"], num_documents: int
) -> dict[str, Any]:
    """Their values for these documents alone. A string, such as one language for all, passes through."""

    def chosen(name: str, value: Any) -> Any:
        if value is None or isinstance(value, str):
            return value
        if name == "covariates":
            return {column: taken(cells) for column, cells in as_columns(value, num_documents).items()}
        return taken(one_each(name, value, num_documents))

    def taken(values: list[Any]) -> list[Any]:
        return list(map(values.__getitem__, rows))

    return {name: chosen(name, value) for name, value in keywords.items()}
