"""What a model adds to the results that all models share. A model with nothing to add needs nothing here.

Each file here is named after a model, and registers a function with `views`.
"""

import importlib
import pkgutil

from jaxtopics.report.views.base import Card, View, views

for _file in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_file.name}")

__all__ = ["Card", "View", "views"]
