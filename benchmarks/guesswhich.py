"""Tables 1 to 3 and Figures 3 and 4 of Testoni et al., with 95% intervals, on any data set.

    python -m benchmarks.guesswhich --dialogs F --features F --val-dialogs F --val-features F --out DIR [--small]

Run it again to resume: finished models and games are kept, and unfinished models go on from their checkpoints.
"""

import argparse
import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import dialoggraph as dg
from benchmarks.measuring import markdown, study_parser
from dialoggraph.cli import options
from dialoggraph.workflows.training.configuration import resolve

GUESSER = {"preset": "recap", "asks": "never"}
MODELS: dict[str, dict[str, Any]] = {
    "recap": {"preset": "recap"},
    "qbot": {"preset": "qbot"},
    "abot": {"preset": "abot"},
    "abot-independent": {"preset": "abot", "seed": 1},
    "abot-dependent": {"preset": "abot", "seed": 1},
    "rl": {"task": "game"},
    "caption": GUESSER | {"reads": "caption"},
    "dialog": GUESSER | {"reads": "dialog"},
    "both": GUESSER,
    "apart": {"preset": "recap", "asks": "apart"},
    "caption-vectors": GUESSER | {"reads": "caption", "pretrained": "sentence-transformers/all-MiniLM-L6-v2"},
}
# The questioner, the answerer, AQM+'s approximate answerer, and the published MPR at rounds 0 and 10.
PLAYERS = {
    "Q-Bot-SL": ("qbot", "abot", None, "89.11, 91.19"),
    "Q-Bot-RL": ("rl", "rl/answerer", None, "95.72, 94.19"),
    "AQM+ indA": ("qbot", "abot", "abot-independent", "88.50, 94.64"),
    "AQM+ depA": ("qbot", "abot", "abot-dependent", "88.50, 97.45"),
    "ReCap": ("recap", "abot", None, "89.38, 95.54"),
}
ABLATIONS = {
    "guesser, caption": ("caption", "49.99"),
    "guesser, dialog": ("dialog", "chance"),
    "guesser, caption and dialog": ("both", "94.92"),
    "guesser and question generator apart": ("apart", "94.84"),
    "ReCap": ("recap", "95.65"),
    "guesser, pretrained caption vectors": ("caption-vectors", "96.90"),
}
PUBLISHED_DIVERSITY = {
    "Q-Bot-SL": "0.11, 1.66, 100",
    "Q-Bot-RL": "0.05, 0.35, 100",
    "ReCap": "0.45, 31.25, 41.66",
    "people": "1.85, 46.70, 1.06",
}
COLUMNS = ("MPR at 0", "MPR at 10", "R@1 at 0", "R@1 at 10", "median rank at 10")


class Study:
    """Trains a model, or plays a set of games, when it is first needed.

    ``changes`` holds settings by model, and as ``part`` a slice of the training dialogs.
    """

    def __init__(self, args: argparse.Namespace, changes: dict[str, dict[str, Any]] | None = None) -> None:
        self.args, self.out, self._changes = args, args.out, changes or {}
        self._hardware = {"device": args.device, "precision": args.precision}
        self.train = options.dialogs(args.dialogs, args.slice), options.features(args.features, args.feature_ids)
        val_features = options.features(args.val_features or args.features, args.feature_ids)
        self.val = options.dialogs(args.val_dialogs, args.val_slice), val_features
        self._trained: set[str] = set()

    def model(self, name: str) -> Path:
        folder = name.partition("/")[0]
        if folder not in self._trained:
            dialogs = self._replies if folder == "abot-dependent" else self.train[0]
            settings = self._settings(folder) | self._hardware
            dialogs = dialogs[settings.pop("part", slice(None))]
            dg.train(dialogs, self.out / folder, features=self.train[1], resume=True, **settings)
            self._trained.add(folder)
        return self.out / name

    def _settings(self, name: str) -> dict[str, Any]:
        changed = MODELS[name] | self._changes.get(name, {})
        if name == "rl":
            return changed | {"init": self.model("qbot"), "answerer": self.model("abot")}
        settings = changed | {"small": self.args.small, "config": self.args.config}
        if settings.get("asks") == "never":  # as many epochs as ReCap's guesser gets
            recap = resolve(**settings).recipe
            settings["epochs"] = math.ceil(recap.epochs / recap.guess_every)
        return settings

    @cached_property
    def _replies(self) -> dg.Corpus:
        """The real answerer's replies to sampled questions about the training images."""
        return dg.play(self.model("qbot"), self.model("abot"), *self.train, strategy="sample", **self._hardware).dialogs

    def guessed(self, name: str) -> dg.Games:
        return dg.evaluate(self.model(name), *self.val, **self._hardware)

    def played(self, label: str, captions: str | None = None) -> dg.Games:
        questioner, answerer, approximate = (name and self.model(name) for name in PLAYERS[label][:3])
        stem = self.out / "games" / (label.replace(" ", "-") + (f"-{Path(captions).stem}" if captions else ""))
        dialogs, ranks = Path(f"{stem}.json"), Path(f"{stem}.npy")
        if not ranks.exists():
            how = {"strategy": "aqm", "approx_answerer": approximate} if approximate else {}
            games = dg.play(questioner, answerer, *self.val, captions=captions, **how, **self._hardware)
            games.write_dialogs(dialogs)
            np.save(ranks, games.ranks)
        return dg.Games(dg.read_dialogs(dialogs), dg.Pool.of_dialogs(*self.val), np.load(ranks))


def cells(games: dg.Games) -> list[str]:
    """The values of COLUMNS."""
    mpr, r1 = (games.intervals().loc[name].iloc[-1] for name in ("mpr", "r1"))
    return [
        f"{games['mpr'][0]:.2f}",
        "{value:.2f} [{low:.2f}, {high:.2f}]".format(**mpr),
        f"{games['r1'][0]:.3f}",
        "{value:.3f} [{low:.3f}, {high:.3f}]".format(**r1),
        f"{games['median_rank'][-1]:g}",
    ]


def tables(study: Study, captions: str | None) -> dict[str, str]:
    played = {label: study.played(label, captions) for label in PLAYERS}
    human = study.guessed("recap")
    plain = ("ReCap", "Q-Bot-SL", "Q-Bot-RL")
    sources = {"given": captions, "human": None}
    by_captions = (
        (label, name, *cells(study.played(label, file))) for label in plain for name, file in sources.items()
    )
    varied = dg.diversity({label: games.dialogs for label, games in played.items()} | {"people": study.val[0]})
    curves = {"ReCap, human dialogs": human} | {f"{label}, own dialogs": games for label, games in played.items()}
    dg.viz.save_figure(dg.viz.plot_rounds(curves), study.out / "figure3.png")
    dg.viz.save_figure(dg.viz.plot_rank_histogram(human), study.out / "figure4.png")
    dg.viz.save_figure(dg.viz.plot_density(human), study.out / "density.png")
    return {
        "Table 1: self-play": markdown(
            ("model", *COLUMNS, "published MPR"), ((k, *cells(games), PLAYERS[k][3]) for k, games in played.items())
        ),
        "Table 2, left: captions": markdown(("model", "captions", *COLUMNS), by_captions)
        if captions
        else "Needs --captions.",
        "Table 2, right: ablations, on human dialogs": markdown(
            ("model", *COLUMNS, "published MPR"),
            ((label, *cells(study.guessed(name)), published) for label, (name, published) in ABLATIONS.items()),
        ),
        "Table 3: the questions, in percent": markdown(
            ("model", "lexical diversity", "question diversity", "games with a repeat", "published"),
            ((k, *(f"{v:.2f}" for v in row.iloc[:3]), PUBLISHED_DIVERSITY.get(k, "")) for k, row in varied.iterrows()),
        ),
        "ReCap on human dialogs": "{} of {} games end below chance. Density: Spearman {:.2f}, p = {:.1g}.".format(
            human["below_chance"], human["games"], *human.density_correlation()
        ),
    }


def main(argv: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--captions", metavar="F", help="generated captions of the validation images")
    parser.add_argument("--sentence-encoder", metavar="NAME", default=MODELS["caption-vectors"]["pretrained"])
    args = parser.parse_args(argv)
    study = Study(args, {"caption-vectors": {"pretrained": args.sentence_encoder}})
    text = "\n\n".join(f"### {title}\n\n{table}" for title, table in tables(study, args.captions).items())
    (args.out / "tables.md").write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
