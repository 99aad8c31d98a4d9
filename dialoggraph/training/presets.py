"""Named sets of settings."""

from typing import Any

from dialoggraph.errors import InputError

_ONE_CYCLE = {"schedule": "one-cycle", "weight_decay": 0.05, "clip_norm": 5.0}
_PLUS = {
    "bag_of_words": True,
    "fusion": "none",
    "readout": "deep-attention",
    "word_overlap": True,
    "link": "cued",
    "history_mean": True,
    "link_weight": 0.3,
    "entropy_weight": 0.05,
    "edge_dropout": 0.15,
    "dropout": 0.2,
    **_ONE_CYCLE,
}
_BOT = {"reasoner": "hierarchical", "fusion": "none", "dropout": 0.0, "clip_norm": 5.0, "epochs": 15}
PRESETS: dict[str, dict[str, Any]] = {
    "plus": _PLUS,
    "pretrained": _PLUS | {"pretrained": "sentence-transformers/all-MiniLM-L6-v2"},
    "paper": {},
    "lf": {"fusion": "none", "reasoner": "joined", "readout": "concat"},
    "lf-att": {"fusion": "none", "reasoner": "joined", "readout": "attention"},
    "hre": {"fusion": "concat", "reasoner": "recurrent"},
    "hrea": {"fusion": "concat", "reasoner": "recurrent-attention"},
    "mn": {"fusion": "query", "reasoner": "memory"},
    "mn-att": {"fusion": "query", "reasoner": "memory", "readout": "attention"},
    "abot": _BOT,
}
_GRAPH_GUESSER = {
    "task": "guess",
    "bag_of_words": True,
    "fusion": "none",
    "link": "cued",
    "caption_dropout": 0.4,
    "dropout": 0.3,
    "word_dropout": 0.3,
    "epochs": 10,
    **_ONE_CYCLE,
}
_SIGLIP = "google/siglip-base-patch16-224"
GUESS_PRESETS: dict[str, dict[str, Any]] = {
    "plus": _GRAPH_GUESSER,
    "pretrained": _GRAPH_GUESSER | {"pretrained": _SIGLIP, "epochs": 4},
    "recap": _BOT | {"task": "guess", "reasoner": "recap", "layers": 1, "epochs": 41, "guess_every": 5},
    "qbot": _BOT | {"task": "guess"},
}
DEFAULT_PRESET = "plus"
SMALL: dict[str, Any] = {
    "word_size": 128,
    "hidden_size": 256,
    "layers": 1,
    "dropout": 0.0,
    "word_dropout": 0.1,
    "epochs": 4,
    "learning_rate": 5e-3,
    "negative_share": 0.15,
    **_ONE_CYCLE,
}
_SMALL_PLUS = {"epochs": 8, "dropout": 0.2, "word_dropout": 0.2, "weight_decay": 0.15, "negative_share": 0.1}
_SMALL_BOT = {"epochs": 8, "batch_size": 16, "learning_rate": 1.5e-3, "word_rate": 40, "weight_decay": 0.01}
SMALL_FOR = {
    "plus": _SMALL_PLUS,
    "pretrained": _SMALL_PLUS,
    "abot": _SMALL_BOT | {"learning_rate": 3e-3, "word_rate": 10, "dropout": 0.2},
}
_SMALL_ALIGNED = {"learning_rate": 2e-3, "dropout": 0.3, "word_dropout": 0.3, "weight_decay": 0.1}
_SMALL_RECAP = {"hidden_size": 128, "epochs": 19, "batch_size": 32, "learning_rate": 1e-3, "word_rate": 60}
SMALL_GUESSERS: dict[str, dict[str, Any]] = {
    "plus": {"learning_rate": 1.5e-3, "word_rate": 30, "dropout": 0.5, "word_dropout": 0.5, "weight_decay": 0.1},
    "pretrained": _SMALL_ALIGNED | {"word_size": 32, "hidden_size": 64},
    "recap": _SMALL_BOT | _SMALL_RECAP | {"guess_weight": 20_000, "guess_every": 2},
    "qbot": _SMALL_BOT | {"guess_weight": 20_000},
}
FINE_TUNING: dict[str, Any] = {"epochs": 3, "learning_rate": 5e-4, **_ONE_CYCLE}
GAME: dict[str, Any] = FINE_TUNING | {"epochs": 10, "learning_rate": 1e-3}


def preset_values(name: str | None, task: str | None, small: bool) -> dict[str, Any]:
    """A preset's settings. Without a task, a name that only guessers have means that task."""
    name = name or DEFAULT_PRESET
    guessing = task == "guess" or (task is None and name not in PRESETS and name in GUESS_PRESETS)
    table, shrunk = (GUESS_PRESETS, SMALL_GUESSERS) if guessing else (PRESETS, SMALL_FOR)
    if name not in table:
        raise InputError(f"there is no preset {name!r} for the {task or 'answer'} task; choose from {', '.join(table)}")
    return table[name] | (SMALL | shrunk.get(name, {}) if small else {})
