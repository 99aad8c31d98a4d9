import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialoggraph as dg
from dialoggraph.data import Collator, Tokenizer
from dialoggraph.data.text.normalise import normalise
from dialoggraph.data.text.passages import Passages, log_cut_texts
from tests.samples import random_records, write_json


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Is it RED?", "is it red"),
        ("I can\u2019t tell, it's dark", "i can not tell , it is dark"),
        ("they've the man's hat", "they have the man 's hat"),
        ("0 13 40 105 2,019", "zero thirteen forty one hundred five two thousand nineteen"),
        ("1234567", "one two three four five six seven"),
        ("café cafe\u0301\u00a0t-shirt", "café café t shirt"),
        ("да 是", "да 是"),
        ("?!", ""),
    ],
)
def test_known_texts(text, words):
    assert normalise(text) == words.split()


@given(st.text())
def test_padding_and_a_question_mark_change_no_word(text):
    assert normalise(f" {text}?\r\n") == normalise(text)
    assert all(word.split() == [word] for word in normalise(text))


def test_the_vocabulary_counts_what_was_said_and_survives_saving(tmp_path):
    entry = {"question": "dog dog cat", "answer": "dog", "options": ["dog", "bus bus bus"]}
    path = write_json(tmp_path / "d.json", [{"image_id": 1, "caption": "a cat", "dialog": [entry]}])
    Tokenizer.fit(dg.read_dialogs(path), min_count=2).save(tmp_path / "words.json")
    tokenizer = Tokenizer.load(tmp_path / "words.json")
    assert (tokenizer.words, len(tokenizer), tokenizer.encode("Cat bus dog")) == (["dog", "cat"], 4, [3, 1, 2])


@pytest.mark.parametrize("text", ["Is it 2?", "", "?"])
def test_a_text_has_the_same_tokens_alone_and_in_a_corpus(text):
    corpus = dg.read_dialogs([dg.Dialog("a cat", [("is it", text)])])
    tokenizer = Tokenizer.fit(corpus, min_count=1)
    assert Collator(corpus, tokenizer).tokens(corpus.answer)[0].tolist() == tokenizer.encode(text)


def test_passages_join_their_texts_each_cut_at_its_limit(tmp_path):
    records = random_records([3, 1, 4, 2], longest=40)
    corpus = dg.read_dialogs(write_json(tmp_path / "d.json", records))
    passages, expected, row = Passages(corpus), {}, 0
    for dialog, record in enumerate(records):
        so_far = expected[passages.caption(dialog)] = record["caption"].split()[:40]
        for entry in record["dialog"]:
            question = expected[corpus.question[row]] = entry["question"].split()[:20]
            pair = expected[passages.pair(row)] = question + entry["answer"].split()[:20]
            so_far = expected[passages.history(row)] = so_far + pair
            row += 1
    words = passages.words(np.array(list(expected)))
    assert [[corpus.texts.lexicon[word] for word in words[n]] for n in range(len(words))] == list(expected.values())


@pytest.mark.parametrize(
    "texts",
    [
        ("ふた", "ぶた", "ぷた"),
        ("काम", "कम", "कीम", "कुम"),
        ("ข้าว", "ข่าว", "ขาว"),
        ("año", "ano"),
        ("мой", "мои"),
        ("má", "mà", "mã", "ma"),
        ("Maße", "Masse"),
        ("5", "-5", "+5", "$5", "€5", "5%", ".5", "05", "<5", ">5"),
        ("1.5", "1.05", "15", "1-5", "1/5", "1,5"),
        ("10²", "102", "10 2"),
        ("1½", "11/2"),
        ("温度是-5", "温度是5"),
        ("👍", "👎", "👍🏿", "🇫🇷", "🇩🇪", ":)", ":(", ""),
        ("c", "c++", "c#"),
    ],
)
def test_different_words_stay_apart(texts):
    assert len({tuple(normalise(text)) for text in texts}) == len(texts)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("有两只猫。", "有 两 只 猫"),
        ("黒いTシャツです", "黒 い t シャツ で す"),
        ("แมวสีดำ", "แม ว สี ด\u0e4d\u0e32"),
        ("यह बिल्ली है।", "यह बिल्ली है"),
        ("고양이 두 마리", "고양이 두 마리"),
        ("ﾌﾞﾀ \uff21\uff22 ❤\ufe0f so\u00adfa", "ブタ ab ❤ sofa"),
        ("\u22125 b-52 20-30 no...2 yes.3", "minus five b fifty two twenty thirty no two yes three"),
    ],
)
def test_other_scripts_and_signs(text, words):
    assert normalise(text) == words.split()


@given(st.text("abn't ,?!sTE"))
def test_plain_english_has_the_same_words_under_both_rules(text):
    assert normalise(text, 1) == normalise(text, 2)


def test_a_stored_vocabulary_keeps_its_rules_and_ids_as_it_grows(tmp_path):
    old = Tokenizer.load(write_json(tmp_path / "old.json", {"words": ["cafe", "five"]}))
    assert (old.rules, old.encode("Café -5")) == (1, [2, 3])
    corpus = dg.read_dialogs([dg.Dialog("café año", [("año", "-5")])])
    assert corpus.normalised(2) is corpus
    assert list(corpus.normalised(1)) == list(corpus)
    old.extended(corpus, 1).save(tmp_path / "grown.json")
    grown = Tokenizer.load(tmp_path / "grown.json")
    assert (grown.rules, grown.words) == (1, ["cafe", "five", "ano"])
    assert len({old.digest, grown.digest, Tokenizer(old.words, 2).digest, Tokenizer(old.words, 1).digest}) == 3
    with pytest.raises(dg.InputError, match="upgrade"):
        Tokenizer.load(write_json(tmp_path / "new.json", {"words": [], "rules": 3}))


@pytest.mark.parametrize("text", ["有两只猫", "ピザ パン", "minus five 👍"])
def test_decoding_gives_the_text_back(text):
    tokenizer = Tokenizer(normalise(text))
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_cut_texts_are_counted(caplog):
    rounds = [{"question": "q " * 20, "answer": "a " * 21, "options": ["a " * 21, "b " * 30]}]
    corpus = dg.read_dialogs([{"image_id": n, "caption": "c " * (40 + n), "dialog": rounds} for n in (0, 1)])
    assert (log_cut_texts(corpus), log_cut_texts(corpus, "answer"), log_cut_texts(corpus[:1], "question")) == (2, 3, 1)
    assert "3 texts were cut: 1 captions" in caplog.text
