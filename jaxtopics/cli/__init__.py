"""The command line.

A command is a module here and its name in `COMMANDS`. The module's docstring is its help, and it has
`add_arguments(parser)` and `run(arguments)`.
"""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module, metadata
from typing import NoReturn

from jaxtopics.cli import terminal
from jaxtopics.program_cache import cache_programs
from jaxtopics.types import InputError

COMMANDS = (
    "fit",
    "demo",
    "topics",
    "transform",
    "evaluate",
    "select",
    "report",
    "sample",
    "prepare",
    "update",
    "devices",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        terminal.fail(f"{message.rstrip('.')}. See {self.prog} --help.")
        raise SystemExit(2)


def build_parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="jaxtopics",
        description="Find the topics of a file of texts.",
        epilog="example:\n  jaxtopics fit reviews.csv --topics 20 --out results",
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=f"jaxtopics {metadata.version('jaxtopics')}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        text = module.__doc__ or ""
        command = commands.add_parser(
            name, help=text.partition("\n")[0], description=text, formatter_class=layout, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns 0, or 1 after an error, 2 after wrong arguments and 130 after Ctrl-C."""
    typed = list(sys.argv[1:] if argv is None else argv)
    try:
        arguments = build_parser().parse_args(typed or ["--help"], argparse.Namespace(typed=typed))
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: terminal.tell(f"Note: {message}")
            if argv is None:  # A program that calls `main` keeps its own JAX settings.
                cache_programs()
            arguments.run(arguments)
        sys.stdout.flush()
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        terminal.tell("Interrupted.")
        return 130
    except BrokenPipeError:  # as after `| head`; Python flushes once more on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError, ImportError, MemoryError, FloatingPointError) as error:
        terminal.fail(str(error) or "There is not enough memory. Use fewer topics or documents.")
        return 1
    return 0
