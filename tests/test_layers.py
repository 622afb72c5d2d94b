"""Imports point one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import jaxtopics as jt

LAYERS = [
    "types",
    "memory",
    "data storage programs kernels random",
    "algorithms",
    "models",
    "fitting evaluation functional",
    "api",
    "analysis",
    "report sklearn convert plot",
    "cli __init__ __main__",
]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names.split()}
PACKAGE = Path(jt.__file__).parent


def imports():
    """Pairs of modules, each as its path within the package."""
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("jaxtopics"):
                for name in node.names:
                    yield (
                        file.relative_to(PACKAGE).with_suffix("").parts,
                        [*node.module.split(".")[1:], name.name],
                    )


def test_no_layer_imports_a_higher_one():
    pairs = list(imports())
    assert len(pairs) > 500
    assert [(user, used) for user, used in pairs if HEIGHTS[user[0]] < HEIGHTS[used[0]]] == []


def test_models_import_only_their_bases():
    used = {used[1] for user, used in imports() if user[0] == used[0] == "models"}
    assert used == {"admixture", "base"}
