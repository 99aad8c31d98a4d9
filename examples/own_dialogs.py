"""Train on dialogs that are only text, ask a question, and draw the structure.

python examples/own_dialogs.py [OUT]
"""

import sys
from pathlib import Path

import dialoggraph as dg

out = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/own_dialogs")
# Any list of dg.Dialog serves, or the path of a JSON Lines file. Candidates are built where there are none.
dialogs = [scene.dialog for scene in dg.data.make_scenes(500)]
dg.train(dialogs[:450], out, val_dialogs=dialogs[450:], small=True, hidden_size=64, batch_size=8, resume=True)

model = dg.load(out)
dialog = dg.Dialog("colored shapes on a dark background", [("is there a ring", "yes")])
result = model.answer(dialog, "is the background dark", candidates=["yes", "no", "blue"])
print(result.ranking)
dg.viz.save_figure(dg.viz.plot_structure(result.structure), out / "structure.png")
