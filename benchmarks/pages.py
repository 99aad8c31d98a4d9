"""The time to write the report of a 200-round dialog, and the time until the app's grid appears among 50,000 photos.

    python -m benchmarks.pages report MODEL
    python -m benchmarks.pages app [--photos 50000] [--model builtin:guess]

The report's model must be text-only, or take features of any values. The app's index holds generated vectors. Its
photos are links to 12-megapixel JPEGs, so every photo that is shown is decoded for the first time. The app's
measurement needs `chromium` on the PATH.
"""

import argparse
import shutil
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from threading import Thread
from unittest import mock

import numpy as np
import torch
from PIL import Image

import dialoggraph as dg
from benchmarks.measuring import markdown, seconds
from dialoggraph.vision.photo_index import Indexed, PhotoIndex

ROUNDS = 200
REPEATS = 3
DESCRIPTIONS = ("a dog on a sofa", "a train in the snow", "people at a long table")
REPLIES = ("y", "n", "there is a red car", "n")
LOADED = "() => document.querySelector('#grid img') && [...document.images].every((image) => image.complete)"
# Runs in the page: the milliseconds from a turn until its photos are listed, and until all of them are decoded.
TURN = """async (text) => {
    const grid = document.getElementById("grid");
    const listed = new Promise((resolve) => new MutationObserver(resolve).observe(grid, { childList: true }));
    const start = performance.now();
    document.getElementById("find-text").value = text;
    document.getElementById("find-form").requestSubmit();
    await listed;
    const middle = performance.now();
    await Promise.all([...grid.querySelectorAll("img")].map((image) => image.decode()));
    return [middle - start, performance.now() - start];
}"""


class GeneratedIndex(PhotoIndex):
    """A finished index whose vectors were not computed from its photos."""

    def __init__(self, folder: Path, count: int, width: int) -> None:
        self.folder = folder
        vectors = torch.nn.functional.normalize(torch.randn(count, width))
        self.indexed = Indexed([f"{number}.jpg" for number in range(count)], vectors)
        self.unreadable = {}
        self._waiting = []


def time_report(model_name: str, folder: Path) -> list[tuple[str, list[float]]]:
    model = dg.load(model_name, device="cpu")
    scenes = dg.data.make_scenes(ROUNDS // 10 + 1)
    history = [pair for scene in scenes for pair in scene.dialog.history][:ROUNDS]
    corpus = dg.build_candidates([dg.Dialog(scenes[0].dialog.caption, history, 0)])
    features = {0: np.ones((36, model.image_input.width))} if model.image_input else None

    def write() -> None:
        dg.explain(model, corpus, features, out=folder / "report.html", device="cpu")

    return [(f"a report of {ROUNDS} rounds", [seconds(write) for _ in range(REPEATS)])]


def write_camera_photo(path: Path) -> None:
    """Smooth colours with grain, which give a file of about 3 MB as a phone's photos do."""
    rng = np.random.default_rng(0)
    colours = Image.fromarray(rng.integers(20, 230, (30, 40, 3), np.uint8)).resize((4000, 3000))
    Image.fromarray(np.asarray(colours) + rng.integers(0, 16, (3000, 4000, 1), np.uint8)).save(path, "JPEG", quality=90)


def time_app(model_name: str, count: int, folder: Path) -> list[tuple[str, list[float]]]:
    from playwright.sync_api import sync_playwright

    from dialoggraph.app.routes import App
    from dialoggraph.app.server import listening
    from dialoggraph.data.images.photo_folders import list_photos

    model = dg.load(model_name, device="cpu")
    write_camera_photo(folder / "photo")
    index = GeneratedIndex(folder, count, model.image_input.width)
    for name in index.indexed.names:
        (folder / name).symlink_to("photo")
    app = App(list_photos(folder), "builtin:answer", model, "cpu")
    with mock.patch("dialoggraph.workflows.find.open_index", return_value=index):
        Thread(target=app.work, daemon=True).start()
        with listening(app) as address, sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_default_timeout(300_000)
            page.goto(address)
            page.wait_for_function(LOADED)
            times = []
            for description in DESCRIPTIONS:
                for text in (description, *REPLIES):
                    times.append(np.array(page.evaluate(TURN, text)) / 1000)
                    page.wait_for_selector("#question-text:not(.waiting)")
                page.click("#find-again")
                page.wait_for_selector("#grid:not(.ranked)")
                page.wait_for_function(LOADED)
        app.worker.stop()
    listed, decoded = np.array(times).T.tolist()
    return [(f"a turn among {count:,} photos, until the grid", listed), ("until all its photos are there", decoded)]


def time_search(model_name: str, count: int) -> float:
    """The seconds that the turns of `time_app` take in Python, with no page."""
    model = dg.load(model_name, device="cpu")
    index = GeneratedIndex(Path(), count, model.image_input.width)

    def search(description: str) -> None:
        found = dg.find(index, description, model=model)
        for reply in REPLIES:
            found.top()
            found.ask()
            found.tell(reply)
        found.top()

    search("a photo to warm up with")
    return sum(seconds(search, description) for description in DESCRIPTIONS)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    pages = parser.add_subparsers(dest="page", required=True)
    pages.add_parser("report").add_argument("model")
    app = pages.add_parser("app")
    app.add_argument("--photos", type=int, default=50_000)
    app.add_argument("--model", default="builtin:guess")
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timed = time_report(args.model, folder) if args.page == "report" else time_app(args.model, args.photos, folder)
    rows = [(what, f"{statistics.median(times):.2f} s", f"{max(times):.2f} s") for what, times in timed]
    print(markdown(("what", "median", "slowest"), rows))


if __name__ == "__main__":
    main()
