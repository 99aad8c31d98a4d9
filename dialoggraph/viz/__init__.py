"""Plots of inferred dialog structures and of training."""

from dialoggraph.viz.figure import check_figure_path, save_figure
from dialoggraph.viz.heat_maps import plot_heat_maps
from dialoggraph.viz.learning_curve import plot_learning_curve
from dialoggraph.viz.structure import plot_structure

__all__ = ["check_figure_path", "plot_heat_maps", "plot_learning_curve", "plot_structure", "save_figure"]
