import gc
import inspect
import subprocess
import sys
import weakref
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from dialoggraph import viz
from dialoggraph.errors import InputError
from dialoggraph.viz import check_figure_path, plot_learning_curve, plot_structure, save_figure

USER_SETTINGS = {"text.usetex": True, "font.size": 30, "svg.fonttype": "path", "figure.autolayout": True}


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.Pdf", b"%PDF")])
@pytest.mark.filterwarnings("ignore:Glyph .* missing")
def test_the_suffix_picks_the_format_for_any_script(make_structure, tmp_path, name, start):
    save_figure(plot_structure(make_structure(text="何色 привет 😀 \U00020000 \x00\ud800")), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("name", ["a.jpg", "png"])
def test_other_suffixes_are_refused(make_structure, tmp_path, name):
    with pytest.raises(InputError, match=r"\.png, \.svg, \.pdf"):
        check_figure_path(name)
    with pytest.raises(InputError, match=name):
        save_figure(plot_structure(make_structure()), tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_pdf_fonts_are_embedded_truetype(make_structure, tmp_path):
    save_figure(plot_structure(make_structure()), tmp_path / "a.pdf")
    content = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in content
    assert b"/Type3" not in content


def test_a_failed_save_keeps_the_old_file(make_structure, tmp_path):
    path = tmp_path / "a.svg"
    path.write_text("old")
    figure = plot_structure(make_structure())
    figure.text(0, 0, r"$\nonsense$", parse_math=True)
    with pytest.raises(ValueError, match="nonsense"):
        save_figure(figure, path, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["a.png", "a.svg", "a.pdf"])
def test_only_our_own_plots_are_replaced_unasked(tmp_path, name):
    path = tmp_path / name
    Figure(figsize=(1, 1)).savefig(path)
    theirs = path.read_bytes()
    with pytest.raises(InputError, match="overwrite"):
        save_figure(Figure(figsize=(2, 1)), path)
    assert path.read_bytes() == theirs
    save_figure(Figure(figsize=(2, 1)), path, overwrite=True)
    ours = path.read_bytes()
    save_figure(Figure(figsize=(3, 1)), path)
    assert len({theirs, ours, path.read_bytes()}) == 3


def test_every_public_name_explains_its_arguments():
    for name in dir(viz):
        function = getattr(viz, name)
        assert all(f" {argument}: " in function.__doc__ for argument in inspect.signature(function).parameters), name


def test_text_arrives_literally_whatever_the_users_settings(make_structure, tmp_path):
    structure = make_structure(text="$x^2$ \\$ \\frac{ <b>&amp;\n50%\x07")
    save_figure(plot_structure(structure), tmp_path / "plain.svg")
    with matplotlib.rc_context(USER_SETTINGS):
        before = matplotlib.rcParams.copy()
        save_figure(plot_structure(structure), tmp_path / "user.svg")
        assert dict.items(matplotlib.rcParams) == dict.items(before)
    assert (tmp_path / "user.svg").read_text("utf-8") == (tmp_path / "plain.svg").read_text("utf-8")
    texts = list(ElementTree.parse(tmp_path / "user.svg").getroot().itertext())
    assert "$x^2$ \\$ \\frac{ <b>&amp; 50%\ufffd" in texts


def test_the_users_own_savefig_needs_no_tex(tmp_path):
    with matplotlib.rc_context(USER_SETTINGS):
        figure = plot_learning_curve(pd.DataFrame({"epoch": [1, 2], "loss": [2, 1]}))
        figure.savefig(tmp_path / "a.png", bbox_inches="tight")
    assert not any(text.get_usetex() for text in figure.findobj(Text))


def test_a_figure_shows_itself_and_is_freed(make_structure):
    figure = plot_structure(make_structure())
    assert figure._repr_png_().startswith(b"\x89PNG")
    reference = weakref.ref(figure)
    del figure
    gc.collect()
    assert reference() is None


def test_pyplot_is_never_loaded():
    program = """
import sys, numpy
from dialoggraph.models.structure import Node, Structure
from dialoggraph.viz import plot_structure
plot_structure(Structure([Node("C", "a"), Node("Q1", "b")], 1 - numpy.eye(2)[None], 1))._repr_png_()
print("matplotlib.pyplot" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
