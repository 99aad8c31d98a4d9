"""Plots of inferred dialog structures, of games and of training."""

from dialoggraph.viz.figure import check_figure_path, save_figure
from dialoggraph.viz.game_plots import plot_density, plot_rank_histogram, plot_rounds
from dialoggraph.viz.heat_maps import plot_heat_maps
from dialoggraph.viz.learning_curve import plot_learning_curve
from dialoggraph.viz.one_game import plot_game
from dialoggraph.viz.structure_plot import plot_structure

__all__ = [
    "check_figure_path",
    "plot_density",
    "plot_game",
    "plot_heat_maps",
    "plot_learning_curve",
    "plot_rank_histogram",
    "plot_rounds",
    "plot_structure",
    "save_figure",
]
