"""How v1/interrupted was made. It needs release 0.2.0, and is never run again: see README.md."""

import json
import os
import random
import shutil
from pathlib import Path

import pandas as pd
import torch
import transformers

import dialoggraph as dg
from tests.stored.scoring import FEATURES, scores, train

WORDS = "is it a dog red no yes café cafe año ano -5 5 東京 собака ガラス".split()
SIZES = {"small": True, "word_size": 4, "hidden_size": 4, "min_count": 1}
STEPS = {"epochs": 2, "batch_size": 2, "learning_rate": 0.03}
GUESS = {"task": "guess"}
FRESH = {
    **{name: {"preset": name} for name in ("paper", "lf", "lf-att", "hre", "hrea", "mn", "mn-att", "abot")},
    "built": {"preset": "plus"},
    "question": {"preset": "mn", "task": "question"},
    "text-only": {"preset": "paper"},
    "constant": {"preset": "paper", "graph": "constant"},
    "frozen": {"preset": "pretrained", "pretrained": "bert"},
    "fine-tuned": {"preset": "pretrained", "pretrained": "bert", "fine_tune": True},
    "guess-plus": GUESS | {"preset": "plus"},
    "guess-pretrained": GUESS | {"preset": "pretrained", "pretrained": "siglip"},
    "recap": GUESS | {"preset": "recap"},
    "qbot": GUESS | {"preset": "qbot"},
}
CONTINUED = {
    "game": {"task": "game", "init": "qbot", "answerer": "abot"},
    "dense": {"init": "paper", "dense": "dense.json"},
}
WITHOUT_OPTIONS = ("built", "question", "abot", "guess-plus", "guess-pretrained", "recap", "qbot", "game")


def write(name, content):
    Path(name).write_text(json.dumps(content, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def dialogs(words, options):
    rng = random.Random(0)

    def text():
        return " ".join(rng.choices(words, k=rng.randint(1, 3)))

    def round_():
        texts = [text() for _ in range(4)]
        truth = rng.randrange(4)
        return {"question": text(), "answer": texts[truth]} | ({"options": texts, "gt_index": truth} if options else {})

    return [
        {"image_id": image, "caption": text(), "dialog": [round_() for _ in range(length)]}
        for image, length in zip(FEATURES, (3, 2, 4, 2, 3, 2), strict=True)
    ]


def write_backbones():
    Path("bert").mkdir()
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS[:7], "cafe", "ano", "five", "-", "5", "собака"]
    Path("bert/vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    sizes = {"hidden_size": 6, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 4}
    text = sizes | {"vocab_size": len(vocabulary), "max_position_embeddings": 24}
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(**text)).save_pretrained("bert")
    config = transformers.SiglipConfig(text_config=text, vision_config=sizes | {"image_size": 2, "patch_size": 2})
    transformers.SiglipModel(config).save_pretrained("siglip")
    transformers.AutoTokenizer.from_pretrained("bert").save_pretrained("siglip")


def main():
    folder = Path(__file__).parent / "v1/interrupted"
    folder.mkdir()
    os.chdir(folder)
    write("options.json", dialogs(WORDS, options=True))
    write("no_options.json", dialogs(WORDS, options=False))
    write("new_words.json", dialogs([*WORDS, "okapi", "gnu"], options=True))
    write("dense.json", [{"image_id": image, "round_id": 2, "gt_relevance": [1, 0, 0.5, 0]} for image in FEATURES])
    write_backbones()

    runs = {}
    for name, arguments in (FRESH | CONTINUED).items():
        run = runs[name] = {
            "dialogs": "new_words.json" if name == "dense" else f"{'no_' * (name in WITHOUT_OPTIONS)}options.json",
            "text_only": name == "text-only",
            "arguments": arguments | (SIZES if name in FRESH else {}) | STEPS,
        }
        train(name, run, max_steps=4)
        for file in ("metrics.csv", "learning_curve.png"):
            Path(name, file).unlink()
        shutil.copytree(name, "finished")
        train("finished", run, resume=True)
        for key, path in (("stopped", name), ("finished", "finished")):
            run[key] = [round(score, 7) for score in scores(dg.load(path, device="cpu"), arguments.get("task"))]
        run["losses"] = pd.read_csv("finished/metrics.csv").loss.tolist()
        shutil.rmtree("finished")
    runs["game"]["answerer"] = scores(dg.load("game/answerer", device="cpu"), "answer")
    write("runs.json", runs)


if __name__ == "__main__":
    main()
