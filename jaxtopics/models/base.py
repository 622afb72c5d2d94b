"""The base class of every model, at the path that the manual gives."""

from jaxtopics.fitting.model import Model

__all__ = ["Model"]
