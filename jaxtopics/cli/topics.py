"""Print a saved model's topics.

example:
  jaxtopics topics results --words 15 --distinctive 0.6
"""

from __future__ import annotations

import argparse

from jaxtopics.analysis.words import Lexicon, topic_names
from jaxtopics.cli import folder, terminal
from jaxtopics.cli.options import add_json, add_model_file, share, whole
from jaxtopics.report.findings import topics_sheet
from jaxtopics.report.views import views


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_file(parser)
    add = parser.add_argument
    add("--words", type=whole(), default=10, metavar="N", help="for each topic (default: 10)")
    about = "from 0, frequent words first (the default), to 1"
    add("--distinctive", type=share, default=0.0, metavar="X", help=about)
    add_json(parser)


def run(arguments: argparse.Namespace) -> None:
    fitted = folder.load_model(arguments.saved)
    saved = folder.names_in(folder.saved_table(arguments.saved, fitted), [])
    lexicon, names = Lexicon(fitted), topic_names(fitted, saved)
    sheet, own_views = topics_sheet(lexicon, names, {}), views(fitted, lexicon, names)
    words = lexicon.top(arguments.words, arguments.distinctive)
    if arguments.json:
        terminal.show_json(
            {"topics": terminal.topic_records(sheet, words), **terminal.view_records(own_views)}
        )
    else:
        terminal.show_topics(sheet, words)
        terminal.show_views(own_views)
