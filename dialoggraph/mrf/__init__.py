"""The discrete model that the network imitates: a weighted, partly observed Markov random field.

See Zheng et al. 2019, Sections 3.1-3.3.
"""

from dialoggraph.mrf.belief_propagation import MAPResult, max_product
from dialoggraph.mrf.em import EMResult, expectation_maximization
from dialoggraph.mrf.exact import MAX_TABLE_SIZE, sample
from dialoggraph.mrf.field import HIDDEN, MRF
from dialoggraph.mrf.fitting import Prior, fit_weights
from dialoggraph.mrf.likelihood import log_likelihood

__all__ = [
    "HIDDEN",
    "MAX_TABLE_SIZE",
    "MRF",
    "EMResult",
    "MAPResult",
    "Prior",
    "expectation_maximization",
    "fit_weights",
    "log_likelihood",
    "max_product",
    "sample",
]
