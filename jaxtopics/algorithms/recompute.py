"""Running a kernel so that its largest arrays are recomputed for each use, and never stored.

An accelerator does arithmetic far sooner than it moves memory. Left to itself, its compiler writes out each update's
array of slots × topics and reads it back twice, though a few small arrays and the table determine it.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend.core import JaxprEqn, Literal

from jaxtopics.types import Tree

LONGEST_CHAIN = 4  # turns of a loop that is unrolled; each use repeats all the turns before it


@dataclasses.dataclass(frozen=True, eq=False)
class _Recipe:
    """A large array, as the operation that makes it."""

    equation: JaxprEqn
    inputs: Sequence[Any]


def recomputing(function: Callable[..., Tree], slots: tuple[int, ...], *arguments: Tree) -> Tree:
    """`function(*arguments)`, where an array is large if it has several numbers for each slot of this shape."""

    def is_large(variable: Any) -> bool:
        return variable.aval.shape[: len(slots)] == slots and variable.aval.size > math.prod(slots)

    def run(closed: Any, values: Sequence[Any]) -> list[Any]:
        jaxpr = closed.jaxpr
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *values], strict=True))

        def read(variables: Sequence[Any]) -> list[Any]:
            return [each.val if isinstance(each, Literal) else known[each] for each in variables]

        for equation in jaxpr.eqns:
            inputs, results = read(equation.invars), equation.outvars
            if len(results) == 1 and is_large(results[0]):
                outputs = [_Recipe(equation, inputs)]
            elif equation.primitive.name == "jit" and len(results) > 1:
                outputs = run(equation.params["jaxpr"], inputs)
            elif _is_short_loop(equation):
                constants, outputs = inputs[: -len(results)], inputs[-len(results) :]
                for _ in range(equation.params["length"]):
                    outputs = run(equation.params["jaxpr"], [*constants, *outputs])
            else:
                outputs = _apply(equation, _made_afresh(inputs))
            known.update(zip(results, outputs, strict=True))
        return read(jaxpr.outvars)

    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    results = _made_afresh(run(closed, jax.tree.leaves(arguments)))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _made_afresh(values: Sequence[Any]) -> list[Any]:
    """The values, with each recipe made into its array.

    All that this use needs goes through one barrier, so the compiler cannot share the arrays with another use.
    """
    if not any(isinstance(value, _Recipe) for value in values):
        return list(values)
    recipes: dict[int, _Recipe] = {}  # each after those that it needs
    ingredients: dict[int, Any] = {}

    def collect(value: Any) -> None:
        if isinstance(value, _Recipe) and id(value) not in recipes:
            for each in value.inputs:
                collect(each)
            recipes[id(value)] = value
        elif getattr(value, "ndim", 0):
            ingredients[id(value)] = value

    for value in values:
        collect(value)
    # As a list, since the order of the ids would change the program from run to run.
    made = dict(zip(ingredients, jax.lax.optimization_barrier(list(ingredients.values())), strict=True))
    for key, recipe in recipes.items():
        [made[key]] = _apply(recipe.equation, [made.get(id(each), each) for each in recipe.inputs])
    return [made.get(id(each), each) for each in values]


def _is_short_loop(equation: JaxprEqn) -> bool:
    """A `scan` of a few turns that only carries values."""
    if equation.primitive.name != "scan" or not equation.outvars or equation.params["length"] > LONGEST_CHAIN:
        return False
    body = equation.params["jaxpr"].jaxpr
    pairs: Any = zip([*equation.invars, *equation.outvars], [*body.invars, *body.outvars], strict=True)
    return all(outer.aval.ndim == inner.aval.ndim for outer, inner in pairs)


def _apply(equation: JaxprEqn, inputs: Sequence[Any]) -> list[Any]:
    primitive = equation.primitive
    with equation.ctx.manager:
        outputs = primitive.bind(*inputs, **primitive.get_bind_params(equation.params))
    return outputs if primitive.multiple_results else [outputs]
