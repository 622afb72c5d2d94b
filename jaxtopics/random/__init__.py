"""Random draws, their densities, and synthetic corpora."""

from jaxtopics.random.bits import uniform
from jaxtopics.random.continuous import dirichlet, log_dirichlet, loggamma
from jaxtopics.random.corpora import (
    SampledCorpus,
    count_tokens,
    document_lengths,
    host_generator,
    sample_assignments,
    sample_lda,
    sample_topics,
    sample_words,
)
from jaxtopics.random.densities import (
    categorical_log_density,
    dirichlet_entropy,
    dirichlet_kl,
    dirichlet_log_density,
    dirichlet_mean_log,
    dirichlet_multinomial_log_density,
    loggamma_log_density,
    multinomial_log_density,
)
from jaxtopics.random.discrete import categorical, dirichlet_multinomial, multinomial, pick
from jaxtopics.random.estimation import fit_dirichlet

__all__ = [
    "SampledCorpus",
    "categorical",
    "categorical_log_density",
    "count_tokens",
    "dirichlet",
    "dirichlet_entropy",
    "dirichlet_kl",
    "dirichlet_log_density",
    "dirichlet_mean_log",
    "dirichlet_multinomial",
    "dirichlet_multinomial_log_density",
    "document_lengths",
    "fit_dirichlet",
    "host_generator",
    "log_dirichlet",
    "loggamma",
    "loggamma_log_density",
    "multinomial",
    "multinomial_log_density",
    "pick",
    "sample_assignments",
    "sample_lda",
    "sample_topics",
    "sample_words",
    "uniform",
]
