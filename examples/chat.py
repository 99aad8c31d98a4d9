"""Chat in the terminal with the demo's model about one of its scenes.

dialoggraph demo
python examples/chat.py [runs/demo]
"""

import sys
from pathlib import Path

import dialoggraph as dg

demo = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/demo")
corpus = dg.read_dialogs(demo / "data/val.json")
scene = corpus[0]
regions = dg.open_features(demo / "data/val.h5").read([str(scene.image_id)]).regions[0]
answers = sorted({answer for dialog in corpus for _, answer in dialog.history})
chat = dg.load(demo / "learned").converse(scene.caption, answers, image=regions)

print(f"Look at {demo}/data/images/{scene.image_id}.png: {scene.caption}.")
print('Try "is there a ring", then "what color is it". Ctrl-D ends the chat.')
for line in sys.stdin:
    result = chat.ask(line.strip())
    source = result.structure.nodes[result.structure.matrix()[-1].argmax()]
    print(f"{result.best}  ({result.probabilities.max():.0%}; heaviest edge from {source.label}: {source.text})")
