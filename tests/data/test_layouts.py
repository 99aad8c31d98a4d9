import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialoggraph as dg

PAIRS = [("is the lamp on", "None"), ('how many "jars", roughly', "2")]
CAPTIONS = {11: "a lamp; some jars", 12: "a café"}
ROUNDS = [{"question": question, "answer": answer} for question, answer in PAIRS]
RECORDS = [{"image_id": image, "caption": caption, "dialog": ROUNDS} for image, caption in CAPTIONS.items()]
ROWS = [
    {"image_id": image, "caption": caption, "round": number, **said}
    for image, caption in CAPTIONS.items()
    for number, said in enumerate(ROUNDS, 1)
]
FRAME = pd.DataFrame(ROWS)


def said(source):
    corpus = dg.read_dialogs(source)
    return sorted((key, dialog.caption, dialog.history) for key, dialog in zip(corpus.image_keys, corpus, strict=True))


def expected(captions=True):
    return [(str(image), caption * captions, PAIRS) for image, caption in CAPTIONS.items()]


def each(make):
    return [make(image, caption) for image, caption in CAPTIONS.items()]


def turns(who, what, asker, answerer, wrap=str):
    return [{who: name, what: wrap(text)} for pair in PAIRS for name, text in zip((asker, answerer), pair, strict=True)]


SCORED = [{"question": f"<START> {question} <END>:N:7.42", "answer": answer} for question, answer in PAIRS]
LAYOUTS = {
    "records": RECORDS,
    "transcripts": {"data": [record | {"dialog": SCORED} for record in RECORDS], "opts": {}},
    "AVSD": {"dialogs": RECORDS},
    "pairs": each(lambda i, c: {"image_path": f"coco/COCO_val2014_{i:012}.jpg", "caption": c, "dialog": PAIRS}),
    "ChatIR": each(lambda i, c: {"img": f"{i}.jpg", "dialog": [c, *(f"{q}? {a}" for q, a in PAIRS)]}),
    "CLEVR": [{"image_index": 0, "image_filename": f"{r['image_id']}.png", "dialogs": [{**r}]} for r in RECORDS],
    "two lists": each(
        lambda i, c: {"image": i, "caption": c, "questions": [q for q, _ in PAIRS], "answers": ["None", 2]}
    ),
    "history": each(lambda i, c: {"image": i, "caption": c, "history": PAIRS[:1], **ROUNDS[1]}),
    "rows": ROWS,
    "shuffled rows": [ROWS[row] for row in (3, 0, 2, 1)],
}
LLAVA = turns("from", "value", "human", "gpt")
PARTS = turns("role", "content", "user", "assistant", lambda text: [{"type": "text", "text": text}])
CHATS = {
    "from": each(
        lambda i, _: {
            "image": f"{i}.jpg",
            "conversations": [LLAVA[0] | {"value": f"<image>\n{PAIRS[0][0]}"}, *LLAVA[1:]],
        }
    ),
    "role": each(
        lambda i, _: {"images": [f"{i}.jpg"], "messages": [{"role": "system", "content": "Be brief."}, *PARTS]}
    ),
    "image in a turn": each(
        lambda i, _: {"messages": [{"role": "user", "content": [{"type": "image", "image": f"{i}.jpg"}]}, *PARTS]}
    ),
}


@pytest.mark.parametrize("name", LAYOUTS | CHATS)
def test_each_layout_reads_alike_from_a_file_and_from_memory(tmp_path, name):
    content = (LAYOUTS | CHATS)[name]
    (tmp_path / "d.json").write_text(json.dumps(content))
    assert said(tmp_path / "d.json") == said(content) == expected(name in LAYOUTS)
    if isinstance(content, list):
        (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, content)))
        assert said(tmp_path / "d.jsonl") == said(pd.DataFrame(content)) == expected(name in LAYOUTS)


def first_only(frame, *columns):
    return frame.astype(object).mask(pd.DataFrame(dict.fromkeys(columns, frame["round"] > 1)).reindex_like(frame) == 1)


WIDE = pd.DataFrame(
    each(lambda i, c: {"image": i, "caption": c, "Q1": PAIRS[0][0], "A1": "None", "Q2": PAIRS[1][0], "A2": 2})
)
TABLES = {
    "with the index": FRAME.to_csv().encode(),
    "Excel": FRAME.to_csv(index=False, sep=";", lineterminator="\r\n").encode("utf-8-sig"),
    "Unicode text": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "title and gaps": ("[Draft] dialogs,,\n\n" + FRAME.to_csv(index=False).replace("\n", "\n,,,,\n")).encode(),
    "headings": FRAME.rename(columns=lambda name: f" {name.replace('_', ' ').title()}").to_csv(index=False).encode(),
    "merged cells": first_only(FRAME, "image_id", "caption").drop(columns="round").to_csv(index=False).encode(),
    "sorted by round": FRAME.sort_values("round", ascending=False).to_csv(index=False).encode(),
    "two files joined": (FRAME[:2].to_csv(index=False) + FRAME[2:].to_csv(index=False)).encode(),
    "a row for each dialog": WIDE.to_csv(index=False).encode(),
    "lists in cells": pd.DataFrame(RECORDS).to_csv(index=False).encode(),
    "Parquet": FRAME.to_parquet(),
    "nested Parquet": pd.DataFrame(
        each(lambda i, c: {"image": {"bytes": b"\xff", "path": f"{i}.jpg"}, "caption": c, "dialog": ROUNDS})
    ).to_parquet(),
}


@pytest.mark.parametrize("name", TABLES)
def test_each_table_reads_alike(tmp_path, name):
    (tmp_path / "table").write_bytes(TABLES[name])
    assert said(tmp_path / "table") == expected()
    assert dg.inspect(tmp_path / "table")["rounds"] == 4


@pytest.mark.parametrize(
    "frame",
    [FRAME.set_index("image_id"), FRAME.convert_dtypes(), first_only(FRAME, "image_id", "caption").infer_objects()],
)
def test_data_frames(frame):
    assert said(frame) == expected()


@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0<:")).map(str.strip).filter(bool),
        min_size=1,
    ),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_table(tmp_path_factory, texts, delimiter):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("image", "question", "answer"), *((1, t, t) for t in texts)])
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(buffer.getvalue().encode())
    assert dg.read_dialogs(path)[0].history == [(text, text) for text in texts]


@pytest.mark.parametrize(
    "table",
    [
        "image,dialog_id,question,answer\n1,x,a,0\n1,y,c,0\n1,x,b,0",
        "image,round,question,answer\n1,0,a,0\n1,1,b,0\n1,0,c,0",
        "image,caption,question,answer\n1,x,a,0\n1,,b,0\n1,x,c,0",
        "image,caption,question,answer\n1,x,a,0\n1,y,c,0\n1,x,b,0",
        "dialog_id,question,answer\n1,a,0\n,b,0\n2,c,0",
    ],
)
def test_dialogs_about_one_image_stay_apart(tmp_path, table):
    (tmp_path / "d.csv").write_text(table)
    assert [[q for q, _ in dialog.history] for dialog in dg.read_dialogs(tmp_path / "d.csv")] == [["a", "b"], ["c"]]


def test_options_in_a_table(tmp_path):
    frame = pd.DataFrame([{"image": 1, "question": "q", "answer": 2.5, "options": np.array(["no", "2.5"])}])
    (tmp_path / "d.parquet").write_bytes(frame.to_parquet())
    frame.assign(options=[["no", "2.5"]], gt_index=1.0).to_csv(tmp_path / "d.csv")
    for source in (frame, tmp_path / "d.parquet", tmp_path / "d.csv"):
        assert dg.read_dialogs(source)[0].options[0][:2] == (["no", "2.5"], 1)


def test_a_chat_without_an_image_is_given_none_by_its_position():
    assert said([{"id": 3, "conversations": LLAVA}]) == [("dialog 1", "", PAIRS)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2", "neither JSON nor a table"),
        ("image,question,answer\n1,is it red, or blue,red", "line 2: it has more cells"),
        ('image,question,answer\n1,a,b\n1,"is it,red', "line 3: its quotes"),
        ("image,question,answer,Answer\n1,a,b,c", "two columns are called 'answer'"),
        ("image,question,answer\n1.23457E+11,a,b", "rounded the id"),
        ("question,answer\na,b", "line 2: it names no image"),
        ("image,question,answer\n1,a,\n1,b,c", "round 1: it has no answer"),
        ("image,question,answer\n1,a,b\n1,,c", "line 3: .*no 'question'"),
        ("image,round,question,answer\n1,1,a,b\n1,2,a,b\n1,2,a,b", "round numbers repeat"),
        ("image,question,answer,options\n1,a,bc,['b' 'c']", "Expected `array"),
        ("image,question,answer\n1,café,b".encode("cp1252"), "not UTF-8"),
        (TABLES["Parquet"][:-9], "cut off or damaged"),
        ('[{"img": 1, "dialog": ["a caption", "no mark"]}]', "no question mark"),
        (json.dumps([{"image": 1, "conversations": LLAVA[1:]}]), "nothing has been asked"),
        (json.dumps([{"image": [1, 2], "conversations": LLAVA}]), "it has 2 images"),
        (json.dumps([{"messages": [{"role": "tool", "content": ""}]}]), "the speaker 'tool'"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_is_unclear_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(dg.InputError, match=cause):
        dg.read_dialogs(tmp_path / "file")
