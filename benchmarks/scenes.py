"""GuessWhich where asking must pay off: generated scenes whose captions name only the background.

python -m benchmarks.scenes --out DIR
"""

import argparse
from pathlib import Path

import dialoggraph as dg
from benchmarks.guesswhich import COLUMNS, PLAYERS, Study, cells
from benchmarks.measuring import markdown, study_parser

TRAIN_SCENES, VAL_SCENES = 15_000, 500
SIZES = {"word_size": 32, "hidden_size": 128, "dropout": 0.0, "word_dropout": 0.0}
ANSWERER = SIZES | {"epochs": 7, "learning_rate": 4e-3}
CHANGES = {
    "qbot": SIZES | {"guess_weight": 200, "epochs": 3},
    **dict.fromkeys(("abot", "abot-independent", "abot-dependent"), ANSWERER),
    "rl": {"guess_weight": 200, "part": slice(3000)},
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    out = parser.parse_args(argv).out
    scenes, data = dg.data.make_game_scenes(TRAIN_SCENES + VAL_SCENES), out / "data"
    dg.data.write_game_scenes(scenes[:TRAIN_SCENES], data, "train")
    dg.data.write_game_scenes(scenes[TRAIN_SCENES:], data, "val")
    files = {"dialogs": "train.json", "features": "train.h5", "val-dialogs": "val.json", "val-features": "val.h5"}
    flags = [f"--out={out}", "--small", *(f"--{flag}={data / name}" for flag, name in files.items())]
    study = Study(study_parser("").parse_args(flags), CHANGES)

    games = {label: study.played(label) for label in PLAYERS if label != "ReCap"}
    bots = study.model("qbot"), study.model("abot")
    games["Q-Bot-SL, no repeats"] = dg.play(*bots, *study.val, block_repeats=True)
    games["AQM+ indA's dialogs, Q-Bot-SL's guess"] = dg.evaluate(bots[0], games["AQM+ indA"].dialogs, study.val[1])
    games["generated dialogs, Q-Bot-SL's guess"] = study.guessed("qbot")
    gain = "{difference:+.3f} [{low:+.3f}, {high:+.3f}]"
    rows = ((k, *cells(one), gain.format(**one.gain(games["Q-Bot-SL"]).loc["r1"])) for k, one in games.items())
    print(markdown(("model", *COLUMNS, "R@1 less the first row's"), rows))


if __name__ == "__main__":
    main()
