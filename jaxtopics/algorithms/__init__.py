"""The algorithms that several models share, and what a model needs to write its own."""

from jaxtopics.algorithms.admixture import Admixture, Priors
from jaxtopics.algorithms.base import IN_PLACE, Algorithm, Info, Job, Phase, Runner, add
from jaxtopics.algorithms.em import EM
from jaxtopics.algorithms.sweep import Statistics, Visit

__all__ = [
    "EM",
    "IN_PLACE",
    "Admixture",
    "Algorithm",
    "Info",
    "Job",
    "Phase",
    "Priors",
    "Runner",
    "Statistics",
    "Visit",
    "add",
]
