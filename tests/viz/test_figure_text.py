import pytest

from dialoggraph.viz.text import printable, text_width, wrap


def test_wrapping_keeps_every_word():
    text = "is the small wooden desk next to a window or a door"
    lines = wrap(text, 1.5, max_lines=9)
    assert len(lines) > 1
    assert " ".join(lines) == text


@pytest.mark.parametrize("text", ["W" * 200, "i " * 200, "何" * 200])
def test_what_does_not_fit_ends_in_an_ellipsis(text):
    first, last = wrap(text, 1.5, max_lines=2)
    assert last.endswith("…")
    assert all(1.3 < text_width(line) <= 1.5 for line in (first, last))


def test_control_characters_become_spaces_or_marks():
    assert printable("a\r\n\tb\x00\x1b\ud800\uffff") == "a b" + "\ufffd" * 4
