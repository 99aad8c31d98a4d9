"""Time `find`: indexing 12-megapixel photos beside a plain transformers loop, and a search among 50,000 photos.

The large photos are validation photos, enlarged and given grain, so that their files are as large as a camera's.
The 50,000 are links to those, with generated vectors in the cache. Both are made once, in WORK.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageChops

import dialoggraph as dg
from benchmarks.find.tuning import last_scores
from benchmarks.measuring import markdown, seconds
from dialoggraph import hub
from dialoggraph.data.images.photos import open_photos
from dialoggraph.models.finder.finder import Finder
from dialoggraph.workflows.find import load_finder, open_index

CAMERA = (4000, 3000)
LARGE_FOLDER = 50_000
ANSWERS = ("no", "yes", "a red blanket", "no", "no people", "yes")


def write_camera_photos(folder: Path, games: dg.Corpus, data: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    photos = open_photos(data / "photos/val")
    grain = Image.fromarray(np.random.default_rng(0).integers(0, 14, (*CAMERA[::-1], 1), np.uint8).repeat(3, axis=2))
    paths = [folder / f"{dialog.image_id}.jpg" for dialog in games]
    for dialog, path in zip(games, paths, strict=True):
        if not path.exists():
            large = photos.image(dialog.image_id).resize(CAMERA, Image.Resampling.BILINEAR)
            ImageChops.add(large, grain, offset=-7).save(path, quality=90)
    return paths


@torch.no_grad()
def plain_loop(paths: list[Path], backbone: hub.Backbone) -> tuple[torch.Tensor, float]:
    """The vectors, and the seconds after the model has been loaded."""
    model = hub.load_model(backbone)
    processor = hub.load_processor(backbone, "AutoImageProcessor")
    start = time.perf_counter()
    vectors = []
    for path in paths:
        inputs = processor(images=Image.open(path).convert("RGB"), return_tensors="pt")
        vectors.append(model.get_image_features(**inputs).pooler_output)
    return F.normalize(torch.cat(vectors)), time.perf_counter() - start


def indexing(finder: Finder, games: dg.Corpus, paths: list[Path]) -> None:
    plain, plain_seconds = plain_loop(paths, finder.encoder.backbone)
    with tempfile.TemporaryDirectory() as empty:
        kept = os.environ.copy()
        os.environ["DIALOGGRAPH_CACHE"] = empty
        index = open_index(paths[0].parent, finder)
        index._extractor([paths[0]])  # loads the model, as was done for the plain loop
        own_seconds = seconds(index.update)
        os.environ.clear()
        os.environ.update(kept)
    own = index.indexed.vectors[[index.paths.index(path) for path in paths]]
    rows = []
    for name, vectors, took in ("plain loop", plain, plain_seconds), ("index", own, own_seconds):
        pool = dg.Pool(dict(zip(games.image_ids, vectors.numpy(), strict=True)))
        captions = [dg.Dialog(dialog.caption) for dialog in games]
        found = (
            last_scores(finder, said, pool).argmax(dim=1).numpy() == pool.rows_of(games) for said in (captions, games)
        )
        rows.append(
            [name, f"{len(paths) / took:.2f}", f"{plain_seconds / took:.2f}", *(f"{f.mean():.3f}" for f in found)]
        )
    print(markdown(["", "photos a second", "times the plain loop", "R@1 at 0", "R@1 at 10"], rows))
    megabytes = np.mean([path.stat().st_size for path in paths]) / 1e6
    print(f"{len(paths)} photos of {megabytes:.1f} MB; mean cosine {(plain * own).sum(dim=1).mean():.4f}", flush=True)


def write_large_folder(folder: Path, finder: Finder, data: Path, photos: list[Path]) -> None:
    """Links to ``photos`` at random, so that a second look meets different ones. Vectors are real ones with noise."""
    pool = dg.Pool(data / "photos/siglip_val.h5")
    rows = np.arange(LARGE_FOLDER) % len(pool)
    names = [f"{number // 500}/{number}.jpg" for number in range(LARGE_FOLDER)]
    for name, photo in zip(names, np.random.default_rng(1).choice(photos, LARGE_FOLDER), strict=True):
        if not (folder / name).is_symlink():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(photo.resolve())
    index = open_index(folder, finder)
    if index.waiting:
        rng = np.random.default_rng(0)
        digests = rng.integers(0, 256, (LARGE_FOLDER, 32), np.uint8)
        noise = torch.from_numpy(rng.normal(0, 0.02, (LARGE_FOLDER, pool.features.width)))
        index._digests.write([index._file_key(name) for name in names], digests)
        index._vectors.write([digest.tobytes() for digest in digests], F.normalize(pool.vectors[rows] + noise).numpy())


def talk(folder: Path, model: str, *flags: str) -> list[str]:
    """Run the command, and time its first result and each turn from outside."""
    command = [sys.executable, "-m", "dialoggraph", "find", str(folder), "a dog on a sofa", "--json", "--model", model]
    start = time.perf_counter()
    process = subprocess.Popen(
        [*command, *flags],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        bufsize=1,
    )
    waits = []
    for answer in (*ANSWERS, "quit"):
        if not process.stdout.readline():
            raise RuntimeError(f"{' '.join(command)} failed")
        waits.append(time.perf_counter() - start)
        peak = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        start = time.perf_counter()
        print(answer, file=process.stdin)
    process.communicate()
    turns = waits[1:]
    return [f"{value:.2f}" for value in (waits[0], np.median(turns), max(turns), int(peak) * 1024 / 1e9)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--only", nargs="*", choices=("indexing", "search"), default=("indexing", "search"))
    parser.add_argument("--model", default="builtin:guess")
    parser.add_argument("--photos", type=int, default=200, help="how many large photos are indexed")
    args = parser.parse_args()
    finder = load_finder(args.model, "cpu")
    games = dg.read_dialogs(args.data / "photos/val.json.gz")[: args.photos]
    paths = write_camera_photos(args.work / f"camera-{args.photos}", games, args.data)
    if "indexing" in args.only:
        indexing(finder, games, paths)
    os.environ["DIALOGGRAPH_CACHE"] = str(args.work / "cache")
    write_large_folder(args.work / "large", finder, args.data, paths)
    if "search" in args.only:
        # The second look starts each time without the photos' stored states.
        for states in (args.work / "cache").glob("blip-*"):
            shutil.rmtree(states)
        rows = [
            [flag or "first look", *talk(args.work / "large", args.model, *flag.split())]
            for flag in ("", "--second-look")
        ]
        print(markdown(["", "first result, s", "median turn, s", "slowest turn, s", "peak GB"], rows))


if __name__ == "__main__":
    main()
