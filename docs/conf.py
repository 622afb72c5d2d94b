"""The manual as a site. From the repository's root: sphinx-build -W -c docs . site"""

import jaxtopics

project, release = "jaxtopics", jaxtopics.__version__
root_doc = "docs/index"
include_patterns = [
    "docs/*.md",
    "benchmarks/*.md",
    "benchmarks/results/*.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 3
suppress_warnings = [
    "myst.header",
    "toc.no_title",
]  # The tables of results are generated, and have no titles.
default_role = "code"  # The docstrings mark code with single backticks.
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "show-inheritance": True,
    "exclude-members": "set_transform_request",
}
autodoc_preserve_defaults = True
napoleon_use_ivar = True
