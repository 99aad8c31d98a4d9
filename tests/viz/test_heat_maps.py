from functools import partial

import numpy as np
import pytest

from dialoggraph.viz import plot_heat_maps, plot_structure


@pytest.mark.parametrize("all_pairs", [False, True])
@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("plot", [plot_heat_maps, partial(plot_structure, heat_maps=True)])
def test_each_step_has_its_weights_on_the_absolute_scale(make_structure, panels, plot, whole, all_pairs):
    structure = make_structure(steps=3, whole=whole)
    maps = panels(plot(structure, all_pairs=all_pairs), "heat map")
    for axes, weights in zip(maps, structure.weights if all_pairs else structure.used_weights, strict=True):
        green, grey = (mesh.get_array().filled(0) for mesh in axes.collections)
        np.testing.assert_array_equal(green + grey, weights)
        assert np.flatnonzero(green.any(axis=1)).tolist() == ([1, 2, 3] if whole else [3])
        assert {mesh.get_clim() for mesh in axes.collections} == {(0, 1)}


def test_thinned_labels_keep_the_query_and_match_their_rows(make_structure, panels):
    structure = make_structure(101, 1)
    (axes,) = panels(plot_heat_maps(structure), "heat map")
    labels = {label.get_position()[1]: label.get_text() for label in axes.get_yticklabels()}
    assert labels[100] == "Q100"
    assert all(structure.nodes[row].label == label for row, label in labels.items())
