from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from dialoggraph.errors import InputError
from dialoggraph.viz import plot_structure

both_views = pytest.mark.parametrize("whole", [False, True])


@pytest.fixture
def drawn_edges(panels):
    """The weights' places (target, source) mapped to colours, found from where the curves lie."""

    def read(figure, structure, name="edges"):
        (axes,) = panels(figure, "graph")
        if structure.query is None:
            places = np.asarray(axes.collections[-1].get_offsets())
        else:
            by_label = {text.get_text(): text.get_position() for text in axes.texts}
            places = np.array([by_label[node.label] for node in structure.nodes])
        (curves,) = [collection for collection in axes.collections if collection.get_label() == name]
        return {
            tuple(int(np.linalg.norm(places - end, axis=1).argmin()) for end in path.vertices[[-1, 0]]): rgba[:3]
            for path, rgba in zip(curves.get_paths(), curves.get_edgecolor(), strict=False)
        }

    return read


@both_views
@pytest.mark.parametrize("step", [None, 0, 1])
def test_heavier_edges_are_darker(make_structure, drawn_edges, whole, step):
    structure = make_structure(whole=whole)
    edges = drawn_edges(plot_structure(structure, step=step), structure)
    lightness = [edges[edge].sum() for edge in sorted(edges, key=structure.matrix(step).__getitem__)]
    assert len(edges) == (6 if whole else 3)
    assert lightness == sorted(lightness, reverse=True)
    assert lightness[0] > lightness[-1]


def test_by_default_only_edges_that_fed_a_prediction_are_drawn(make_structure, drawn_edges, panels):
    structure = make_structure(steps=1)
    figure = plot_structure(structure)
    assert drawn_edges(figure, structure, "other edges") == {}
    assert len(panels(figure, "colour bar")) == 1

    structure.weights[0, 3] = [0.5, 0.25, 0.25, 0]
    figure = plot_structure(structure.with_earlier(lambda: [np.array([[1.0]]), np.array([[0.1], [0.9]])]))
    earlier = drawn_edges(figure, structure, "other edges")
    assert sorted(earlier, key=lambda edge: earlier[edge].sum()) == [(1, 0), (2, 1), (2, 0)]
    assert earlier[1, 0].sum() > max(colour.sum() for colour in drawn_edges(figure, structure).values())


def test_a_rewritten_question_is_shown(make_structure, panels):
    def readings(read_as):
        (axes,) = panels(plot_structure(replace(make_structure(text="Is it red?"), read_as=read_as)), "dialog")
        return [text.get_text() for text in axes.texts if text.get_text().startswith("Read as")]

    assert readings("is the desk red") == ["Read as: is the desk red"]
    assert readings("is it red") == readings(None) == []


def test_of_all_pairs_only_edges_into_the_query_are_green(make_structure, drawn_edges):
    structure = make_structure()
    figure = plot_structure(structure, all_pairs=True)
    into_query, others = drawn_edges(figure, structure), drawn_edges(figure, structure, "other edges")
    assert set(into_query) == {(3, 0), (3, 1), (3, 2)}
    assert set(others) == {(target, source) for target in range(3) for source in range(4) if source != target}
    assert all(green - red > 0.1 for red, green, _ in into_query.values())
    assert all(np.ptp(colour) < 0.1 for colour in others.values())


def test_nearly_uniform_weights_look_uniform(make_structure, drawn_edges):
    structure = make_structure(uniform=True)
    structure.weights[:, 3, :2] += [0.005, -0.005]
    colours = list(drawn_edges(plot_structure(structure), structure).values())
    assert np.ptp(colours, axis=0).max() < 0.03


def test_the_dialog_shows_weights_and_prediction(make_structure, panels):
    structure = make_structure()
    structure.weights[1, 3] = [0.7, 0.2, 0.1, 0]
    figure = plot_structure(structure, step=1)
    texts = [text.get_text() for text in panels(figure, "dialog")[0].texts]
    assert texts[-5:] == ["Prediction: brown", "weight", "0.70", "0.20", "0.10"]
    (graph,) = panels(figure, "graph")
    assert graph.get_title("left") == "Structure, EM step 2 of 2"
    assert [circle.get_linestyle() == "solid" for circle in graph.patches] == [True, True, True, False]


@both_views
def test_long_dialogs_say_which_edges_they_leave_out(make_structure, drawn_edges, panels, whole):
    structure = make_structure(30, whole=whole, uniform=True)
    figure = plot_structure(structure, all_pairs=True)
    edges = drawn_edges(figure, structure)
    if whole:
        assert {target for target, _ in edges} == set(range(1, 21))
    else:
        assert {source for _, source in edges} == set(range(29))
        assert drawn_edges(figure, structure, "other edges") == {}
    assert panels(figure, "graph")[0].texts[-1].get_text().endswith("below 0.05 are not drawn")


@both_views
@pytest.mark.parametrize(("nodes", "steps"), [(2, 1), (11, 5), (101, 1)])
def test_long_texts_neither_overlap_nor_leave_the_figure(make_structure, whole, nodes, steps):
    structure = make_structure(nodes, steps, whole=whole, text="W" * 40 + " many words" * 30)
    figure = plot_structure(replace(structure, prediction="long " * 99, read_as="other " * 99), heat_maps=True)
    renderer = FigureCanvasAgg(figure).get_renderer()
    texts = [text for axes in figure.axes for text in (*axes.texts, *axes.get_xticklabels())]
    boxes = [text.get_window_extent(renderer).padded(-1) for text in texts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


@both_views
def test_a_structure_without_edges_is_drawn(make_structure, drawn_edges, whole):
    structure = replace(make_structure(whole=whole), weights=np.zeros((1, 4, 4)))
    figure = plot_structure(structure)
    figure.draw_without_rendering()
    assert drawn_edges(figure, structure) == {}


def test_every_form_of_a_photo_gives_the_same_panel(make_structure, panels, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    for image in (pixels, pixels / 255, Image.fromarray(pixels), tmp_path / "photo.png"):
        (axes,) = panels(plot_structure(make_structure(), image), "photo")
        np.testing.assert_array_equal(axes.images[0].get_array(), pixels)
        assert axes.bbox.width / axes.bbox.height == pytest.approx(8 / 6)
    assert panels(plot_structure(make_structure()), "photo") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"step": 2}, "from 0 to 1, not 2"),
        ({"image": np.zeros((3, 8, 8))}, "height, width, 3"),
        ({"image": np.full((8, 8, 3), 200.0)}, "from 0 to 1"),
        ({"image": "absent.jpg"}, "absent.jpg"),
    ],
)
def test_mistakes_are_named(make_structure, arguments, message):
    with pytest.raises(InputError, match=message):
        plot_structure(make_structure(), **arguments)
