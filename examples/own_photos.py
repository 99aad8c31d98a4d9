"""Extract features from a folder of photos, train on them, and ask about a photo that the model has not seen.

python examples/own_photos.py [OUT] [BACKBONE]

The default backbone needs the `pretrained` extra, and is downloaded on first use.
"""

import sys
from pathlib import Path

import dialoggraph as dg

out = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/own_photos")
backbone = sys.argv[2] if len(sys.argv) > 2 else "facebook/dinov2-small"

# These stand in for your photos. A file's name is its dialog's image_id.
*scenes, unseen = dg.data.make_scenes(33)
(out / "photos").mkdir(parents=True, exist_ok=True)
for scene in scenes:
    scene.render().save(out / "photos" / f"{scene.dialog.image_id}.jpg")
unseen.render().save(out / "unseen.jpg")

features = dg.extract(out / "photos", backbone, out / "features.h5", overwrite=True)
dialogs = [scene.dialog for scene in scenes]
dg.train(dialogs, out / "model", features=features, small=True, hidden_size=64, batch_size=2, overwrite=True)

# The model's folder names its backbone, so a photo can take the place of features.
model = dg.load(out / "model")
dialog = dg.Dialog(unseen.dialog.caption)
result = model.answer(dialog, "is this a drawing", candidates=["no", "yes", "blue"], image=out / "unseen.jpg")
print(result.ranking)
