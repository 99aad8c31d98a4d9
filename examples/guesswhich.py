"""GuessWhich: train a Q-Bot, see its guesses improve with each round, and draw one game.

python examples/guesswhich.py [OUT]
"""

import sys
from pathlib import Path

import dialoggraph as dg

out = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/guesswhich")
scenes = dg.data.make_game_scenes(630)
held_out = scenes[600:]
dg.data.write_game_scenes(scenes[:600], out, "train")
dg.data.write_game_scenes(held_out, out, "val")
settings = {"small": True, "word_size": 32, "hidden_size": 64, "epochs": 4, "batch_size": 8, "learning_rate": 0.005}
model = dg.train(out / "train.json", out / "model", features=out / "train.h5", preset="qbot", resume=True, **settings)

games = dg.evaluate(model, out / "val.json", out / "val.h5")
print(games.by_round())  # round 0 is the caption alone

guess = model.guess(held_out[0].dialog, dg.Pool(out / "val.h5"))
print(f"The target is {held_out[0].dialog.image_id}, and the best guesses are {guess.top(3)}.")
photos = {scene.dialog.image_id: scene.render() for scene in held_out}
dg.viz.save_figure(dg.viz.plot_game(guess, photos), out / "game.png")
