"""Cross-fitted EM, the default method, and what a model needs to extend it."""

from jaxtopics.algorithms.crossfit.core import CrossFittedEM
from jaxtopics.algorithms.crossfit.schedule import Schedule
from jaxtopics.algorithms.crossfit.state import EXPLORE, FINISH, SETTLE, GlobalState, PassTotals, State

__all__ = ["EXPLORE", "FINISH", "SETTLE", "CrossFittedEM", "GlobalState", "PassTotals", "Schedule", "State"]
