import io
import json

import numpy as np
import pytest

import dialoggraph as dg
from dialoggraph.cli import main
from dialoggraph.data.cache import cache_folder
from dialoggraph.errors import InputError
from dialoggraph.models.vlm.blip import Blip
from dialoggraph.models.vqa.open_answers import STOCK_REPLIES
from tests.tiny_blip import noise


@pytest.fixture
def piped(monkeypatch, capsys, seeing, album):
    """Runs `chat` on some bytes, and returns its status, its lines and its messages."""

    def run(content, *flags, photo=album / "photos" / "100.png"):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        status = main(["chat", str(photo), "--model", str(seeing), *map(str, flags)])
        output = capsys.readouterr()
        return status, output.out.splitlines(), output.err

    return run


def test_open_answers_are_ranked_and_join_the_dialog(seeing):
    chat = dg.chat(noise(0), model=seeing)
    chat.add("is there a dog", "yes")
    reply = chat.ask("is it big")
    assert set(STOCK_REPLIES) < set(reply.candidates)
    assert reply.probabilities.sum() == pytest.approx(1)
    assert reply.probability == reply.probabilities.max()
    assert (reply.read_as, reply.leaned_on, reply.structure.prediction) == ("is the dog big", 1, reply.best)
    assert chat.dialog.history[-1] == ("is it big", reply.best)
    assert np.allclose(chat.last_structure().used_weights, reply.structure.used_weights, atol=1e-6)


def test_rounds_can_be_corrected_and_taken_back(seeing):
    chat = dg.chat(noise(0), model=seeing)
    assert chat.answer("is it big").leaned_on is None
    chat.add("is there a dog", "no")
    assert chat.answer("is it big").read_as == "is it big"
    chat.correct("yes")
    assert chat.answer("is it big").read_as == "is the dog big"
    assert chat.take_back() == ("is there a dog", "yes")
    for undo in (chat.take_back, lambda: chat.correct("no"), chat.last_structure):
        with pytest.raises(InputError):
            undo()


def test_one_model_serves_many_chats_and_each_photo_is_encoded_once(seeing, tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(tmp_path / "cache"))
    model = dg.load(seeing)
    noise(1).save(tmp_path / "a.png")
    alone = dg.chat(noise(1), model=seeing).answer("why").probabilities
    first, second = dg.chat(tmp_path / "a.png", model=model), dg.chat(noise(2), model=model)
    (tmp_path / "a.png").unlink()
    monkeypatch.setattr(Blip, "photo_states", None)
    assert not np.array_equal(second.ask("why").probabilities, alone)
    assert np.array_equal(first.ask("why").probabilities, alone)
    assert not cache_folder().exists()


@pytest.mark.parametrize("question", ["", "  ", "?", None, "Thanks!", "hello there"])
def test_a_line_that_is_no_question_is_refused_and_changes_nothing(seeing, question):
    chat = dg.chat(noise(0), model=seeing)
    with pytest.raises(InputError, match="question"):
        chat.ask(question)
    assert not chat.dialog.history


@pytest.mark.parametrize(
    ("denied", "question", "is_settled"),
    [
        ("is there a cat", "What breed is it?", True),
        ("any people", "how many", True),
        ("is anyone there", "what is he wearing", True),
        ("is there a cat", "what color is it", False),
        ("is there a cat", "is it sunny", False),
        ("is the dog big", "what breed is it", False),
        ("any people", "ok, is it red", False),
    ],
)
def test_nothing_is_made_up_about_a_thing_that_was_denied(seeing, denied, question, is_settled):
    chat = dg.chat(noise(0), "a dog", model=seeing)
    chat.add(denied, "no")
    for _ in range(1 + is_settled):
        reply = chat.ask(question)
        assert (reply.best == "there is none" and reply.leaned_on == 1) == is_settled
        assert (chat.last_structure().matrix()[-1, 1] == 1) == is_settled


def test_piped_questions_get_a_line_each_and_bad_lines_a_message(piped):
    status, lines, messages = piped(b"\xef\xbb\xbfis it big\r\n\r\ncaf\xe9\nwhy", "--json", "--caption", "a dog")
    records = [json.loads(line) for line in lines]
    assert status == 0
    assert [(record["round"], record["read_as"]) for record in records] == [(1, "is the dog big"), (2, "why")]
    assert records[0]["leaned_on"] == 0
    assert "the question is empty" in messages
    assert "not UTF-8" in messages


def test_replies_in_words_keep_escapes_from_the_terminal(piped, tmp_path):
    status, lines, _ = piped(b"is it \x1b[2J big\n", "--caption", "a dog", "--plot", tmp_path / "chat.svg")
    assert (status, lines[0]) == (0, r"> is it \x1b[2J big")
    assert "%; read as" in lines[1]
    assert "leaned on the caption" in lines[1]
    assert (tmp_path / "chat.svg").stat().st_size


def test_an_unreadable_photo_and_a_plot_over_the_photo_are_refused(piped, tmp_path):
    (tmp_path / "a.png").write_text("no photo")
    status, lines, message = piped(b"why\n", photo=tmp_path / "a.png")
    assert (status, lines) == (2, [])
    assert "a.png" in message
    noise(0).save(tmp_path / "a.png")
    status, lines, message = piped(b"why\n", "--plot", tmp_path / "a.png", "--overwrite", photo=tmp_path / "a.png")
    assert (status, lines) == (2, [])
    assert "also an input" in message
