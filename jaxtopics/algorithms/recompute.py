"""Running a kernel so that its largest arrays are recomputed for each use, and never stored.

An accelerator does arithmetic far sooner than it moves memory. Left to itself, its compiler writes out each update's
array of slots × topics and reads it back twice, though a few small arrays and the table determine it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from itertools import count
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


def recomputing(function: Callable[..., Tree], slots: int, *arguments: Tree) -> Tree:
    """`function(*arguments)`, where an array with several numbers for each of so many slots counts as large."""
    uses = count()

    def is_large(variable: Any) -> bool:
        return variable.aval.size > slots and variable.aval.size % slots == 0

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
                outputs = _apply(equation, _made_afresh(inputs, next(uses)))
            known.update(zip(results, outputs, strict=True))
        return read(jaxpr.outvars)

    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    results = _made_afresh(run(closed, jax.tree.leaves(arguments)), next(uses))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _made_afresh(values: Sequence[Any], use: int) -> list[Any]:
    """The recipes' arrays. A barrier of this use's own keeps the compiler from sharing them with another."""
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
        if isinstance(value, _Recipe):
            collect(value)
    if not recipes:
        return list(values)
    # As a list, since the order of the ids would change the program from run to run.
    made = dict(
        zip(ingredients, jax.lax.optimization_barrier((list(ingredients.values()), use))[0], strict=True)
    )
    for key, recipe in recipes.items():
        [made[key]] = _apply(recipe.equation, [made.get(id(each), each) for each in recipe.inputs])
    return [made[id(each)] if isinstance(each, _Recipe) else each for each in values]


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
