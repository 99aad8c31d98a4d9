"""VisDial-Q: rank the questions that might come next.

python examples/next_question.py [OUT]
"""

import sys

import dialoggraph as dg

out = sys.argv[1] if len(sys.argv) > 1 else "runs/next_question"
dialogs = [scene.dialog for scene in dg.data.make_scenes(500)]
model = dg.train(dialogs, out, task="question", small=True, hidden_size=64, batch_size=8, resume=True)

history = [("is this a drawing", "yes"), ("are there any rings", "yes")]
dialog = dg.Dialog("colored shapes on a light background", history)
result = model.next_question(dialog, ["what color is it", "what color are they", "is this a drawing"])
print(result.ranking)
