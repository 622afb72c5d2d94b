"""Reading lowered programs."""

import re


def adds_floats(lowered):
    """Whether a lowered program has a scatter that adds floats at places which may repeat."""
    scatters = re.findall(r'"stablehlo\.scatter".*?stablehlo\.return', lowered, re.S)
    return any(
        re.search(r"stablehlo\.add.*f32", each) and "unique_indices = true" not in each for each in scatters
    )
