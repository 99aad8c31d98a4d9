"""What the runs in v1/interrupted are asked, both when they were stored and in the tests."""

import numpy as np

import dialoggraph as dg

# As text these ids sort in another order than as numbers.
FEATURES = {image: np.sin(image + np.arange(18) ** 2).reshape(3, 6) for image in (9, 100, 10, 2, 31, 1000)}
DIALOG = dg.Dialog("A café in 東京 isn't big", [("Is it -5?", "no, it's 5"), ("any piñata", "yes a собака")])
CANDIDATES = ["yes", "no dog", "a red café", "-5", "ガラス año"]


def scores(model, task):
    """The candidates' probabilities or, for a guesser, the images' distances."""
    if task in ("guess", "game"):
        ranking = model.guess(DIALOG, FEATURES).ranking
        return ranking.set_index("image_id").distance[list(FEATURES)].tolist()
    if task == "question":
        return model.next_question(DIALOG, CANDIDATES, FEATURES[9]).probabilities.tolist()
    return model.answer(DIALOG, "is the café red", CANDIDATES, FEATURES[9]).probabilities.tolist()


def train(name, run, **more):
    """Train the run `name`, in the folder that holds its inputs."""
    features = None if run.get("text_only") else FEATURES
    return dg.train(run["dialogs"], name, features=features, device="cpu", precision="fp32", **run["arguments"], **more)
