"""Pure functions on arrays, ready for `jit`, `vmap` and `grad`."""

from jaxtopics.kernels.leave_out import fold_in
from jaxtopics.kernels.markov import forward, forward_backward, viterbi
from jaxtopics.kernels.maximize import expected_counts, m_step, posterior_mode, update_alpha, update_eta
from jaxtopics.kernels.padded import e_step, elbo_loss, held_out_log_likelihood
from jaxtopics.kernels.variational import EStep, document_elbo, update_gamma, update_phi

__all__ = [
    "EStep",
    "document_elbo",
    "e_step",
    "elbo_loss",
    "expected_counts",
    "fold_in",
    "forward",
    "forward_backward",
    "held_out_log_likelihood",
    "m_step",
    "posterior_mode",
    "update_alpha",
    "update_eta",
    "update_gamma",
    "update_phi",
    "viterbi",
]
