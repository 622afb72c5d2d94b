"""Run one benchmark: python benchmarks COMMAND [ARGUMENTS]. Each command has its own --help."""

from __future__ import annotations

import argparse
import ast
import runpy
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python benchmarks", description=__doc__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for file in sorted(Path(__file__).parent.glob("[!_]*.py")):
        # A command's file is read and not imported, since some need other tools or set JAX up first.
        summary = (ast.get_docstring(ast.parse(file.read_text("utf-8"))) or "").partition("\n")[0]
        commands.add_parser(file.stem.replace("_", "-"), help=summary.replace("%", "%%"))
    command = parser.parse_args([each.replace("_", "-") for each in sys.argv[1:2]]).command
    del sys.argv[0]
    runpy.run_module(command.replace("-", "_"), run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
