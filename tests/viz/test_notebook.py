from io import BytesIO

from PIL import Image

from dialoggraph.viz import plot_structure


def test_a_structure_shows_its_plot(make_structure):
    structure = make_structure(nodes=2, text=r"$\nonsense$ <b>")
    shown = Image.open(BytesIO(structure._repr_png_()))
    width, height = plot_structure(structure).get_size_inches()
    assert shown.format == "PNG"
    assert abs(shown.width / shown.height - width / height) < 0.02
