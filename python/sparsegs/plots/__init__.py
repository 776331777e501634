"""Pictures. Each function returns a figure: a new one, or that of the `ax` it is given."""

from .correlations import plot_correlations
from .fitting import plot_architectures, plot_convergence, plot_path
from .genome import plot_importance
from .network import plot_network
from .pedigree import plot_inbreeding, plot_trend
from .predictions import plot_folds, plot_predictions

__all__ = [
    "plot_architectures",
    "plot_convergence",
    "plot_correlations",
    "plot_folds",
    "plot_importance",
    "plot_inbreeding",
    "plot_network",
    "plot_path",
    "plot_predictions",
    "plot_trend",
]
