import pandas as pd
import pytest

from dialoggraph.errors import InputError
from dialoggraph.viz import plot_learning_curve


def curves(figure):
    return {axes.get_title("left"): [line.get_xydata().tolist() for line in axes.lines] for axes in figure.axes}


def test_columns_reach_their_panels_and_gaps_are_skipped():
    history = pd.DataFrame(
        {"epoch": [1, 2], "loss": [3, 2], "link_loss": [1, 0], "val_mrr": [None, 0.5], "val_mean_rank": None}
    )
    figure = plot_learning_curve(history)
    assert curves(figure) == {"Loss": [[[1, 3], [2, 2]], [[1, 1], [2, 0]]], "Validation": [[[2, 0.5]]]}
    legends = [[text.get_text() for text in axes.get_legend().texts] for axes in figure.axes]
    assert legends == [["total", "link"], ["MRR"]]


def test_a_single_epoch_is_a_marker_over_one_tick():
    figure = plot_learning_curve(pd.DataFrame({"epoch": [1], "loss": [3.0], "learning_rate": [1e-3]}))
    assert list(curves(figure)) == ["Loss", "Learning rate"]
    for axes in figure.axes:
        low, high = axes.get_xlim()
        assert [tick for tick in axes.get_xticks() if low <= tick <= high] == [1]
        assert axes.lines[0].get_marker() == "o"


def test_an_empty_history_is_refused():
    with pytest.raises(InputError, match="'epoch'"):
        plot_learning_curve(pd.DataFrame({"epoch": [], "loss": []}))
