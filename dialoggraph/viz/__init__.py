"""Plots of inferred dialog structures, of games and of training. Names load on first use."""

from typing import TYPE_CHECKING

from dialoggraph.lazy import exports

if TYPE_CHECKING:
    from dialoggraph.viz.figure import check_figure_path as check_figure_path
    from dialoggraph.viz.figure import save_figure as save_figure
    from dialoggraph.viz.game_plots import plot_density as plot_density
    from dialoggraph.viz.game_plots import plot_rank_histogram as plot_rank_histogram
    from dialoggraph.viz.game_plots import plot_rounds as plot_rounds
    from dialoggraph.viz.heat_maps import plot_heat_maps as plot_heat_maps
    from dialoggraph.viz.learning_curve import plot_learning_curve as plot_learning_curve
    from dialoggraph.viz.one_game import plot_game as plot_game
    from dialoggraph.viz.photo_edges import plot_photo_edges as plot_photo_edges
    from dialoggraph.viz.sheet import plot_sheet as plot_sheet
    from dialoggraph.viz.structure_plot import plot_structure as plot_structure
    from dialoggraph.viz.table_plot import plot_table as plot_table

_HOMES = {
    "check_figure_path": "figure",
    "plot_density": "game_plots",
    "plot_game": "one_game",
    "plot_heat_maps": "heat_maps",
    "plot_learning_curve": "learning_curve",
    "plot_photo_edges": "photo_edges",
    "plot_rank_histogram": "game_plots",
    "plot_rounds": "game_plots",
    "plot_sheet": "sheet",
    "plot_structure": "structure_plot",
    "plot_table": "table_plot",
    "save_figure": "figure",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
