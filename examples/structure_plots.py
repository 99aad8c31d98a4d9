"""Draw what a model inferred: one round, one EM step, a whole dialog, and a report on many dialogs.

python examples/structure_plots.py [OUT]

This model trains for seconds, so its edges mean little. That of `dialoggraph demo` finds the planted ones.
"""

import sys
from pathlib import Path

import dialoggraph as dg

out = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/structure_plots")
scenes = dg.data.make_scenes(220)
dialogs = [scene.dialog for scene in scenes]
model = dg.train(dialogs[20:], out / "model", small=True, hidden_size=64, epochs=3, batch_size=8, resume=True)

held_out, photo = dialogs[:20], scenes[0].render()
round_id = max(scenes[0].antecedents)  # its last question with a pronoun
structure = dg.explain(model, held_out, round_id=round_id)
dg.viz.save_figure(dg.viz.plot_structure(structure, photo, heat_maps=True), out / "round.png")
dg.viz.save_figure(dg.viz.plot_structure(structure, step=0), out / "first_step.svg")
dg.explain(model, held_out, whole_dialog=True, out=out / "dialog.pdf")
dg.explain(model, held_out, out=out / "report.html")

# The numbers behind the pictures: row i holds the edges into node i, and the query is the last node.
for node, weight in zip(structure.nodes, structure.matrix()[-1], strict=True):
    print(f"{weight:.2f}  {node.label}: {node.text}")
