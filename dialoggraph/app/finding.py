"""The app's side of `find`: one index that grows in the background, and a search made anew from each turn."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from dialoggraph import viz
from dialoggraph.app.album import Album, as_text
from dialoggraph.app.messages import Found, Progress, SearchTurn
from dialoggraph.app.worker import Worker
from dialoggraph.data.images.photo_folders import PhotoListing
from dialoggraph.errors import InputError

if TYPE_CHECKING:
    from dialoggraph.game.photo_search import PhotoSearch
    from dialoggraph.vision.photo_index import PhotoIndex

ON_SHEET = 9

log = logging.getLogger(__name__)


class Finding:
    """Searches the ``photos`` with ``model``. All methods run on the worker, which also imports what they need.

    Attributes:
        progress: how far indexing is. It is replaced whole, so any thread may read it.
    """

    def __init__(self, photos: PhotoListing | None, model: Any, device: str, album: Album, worker: Worker) -> None:
        self.photos = photos
        self.progress = Progress(finished=photos is None)
        self._model = model
        self._device = device
        self._album = album
        self._worker = worker
        self._index: PhotoIndex | None = None
        self._steps: Iterator[tuple[int, int]] | None = None
        self._latest: tuple[tuple, PhotoSearch] | None = None

    def index_some(self) -> bool:
        """Index a few more photos, and say whether there may be more to do."""
        if self.progress.finished:
            return False
        try:
            index = self._opened_index()
            self._worker.doing = None
            self._steps = self._steps or index.updating()
            self._note_progress(index, finished=next(self._steps, None) is None)
        except Exception as error:  # what is indexed can still be searched, and photos can be asked about
            log.error("Indexing stopped: %s", error)
            self._steps = None
            self.progress = replace(self.progress, finished=True, problem=as_text(error))
        return not self.progress.finished

    def rank(self, turn: SearchTurn) -> Found:
        """The best photos after a turn or, before any description, the folder's first."""
        if self.progress.problem is not None:
            self.progress = replace(self.progress, finished=False, problem=None)
        index = self._opened_index()
        if not turn.description or not len(index):
            paths = [index.folder / name for name in index.indexed.names[: turn.count]]
            return Found([self._album.show(index.folder, path) for path in paths], len(index))
        search = self._search(turn)
        photos = [self._album.show(index.folder, path) for path in search.top(turn.count)]
        return Found(photos, len(index), list(search.weights), not search.nothing_fits)

    def question(self, turn: SearchTurn) -> str | None:
        """The model's next question, or None if none is worth asking."""
        return self._search(turn).ask()

    def picture(self, turn: SearchTurn) -> bytes:
        """A PNG of the best photos beside the dialog."""
        from dialoggraph.viz.figure import figure_bytes

        search = self._search(turn)
        self._worker.doing = "Drawing the picture"
        return figure_bytes(viz.plot_sheet(search, ON_SHEET), ".png")

    def _opened_index(self) -> PhotoIndex:
        if self.photos is None:
            raise InputError("there is no folder to search: start the app with one")
        if self._index is None:
            self._worker.doing = "Loading the model that searches"
            from dialoggraph.workflows.find import find, load_finder, open_index

            self._model = load_finder(self._model, self._device)
            self._worker.doing = "Looking up the photos that are indexed already"
            self._index = open_index(self.photos, self._model)
            # The first search prepares the encoder and the pool, which takes a second.
            find(self._index, "a photo", model=self._model).top(1)
            self._note_progress(self._index, finished=False)
        return self._index

    def _note_progress(self, index: PhotoIndex, finished: bool) -> None:
        unreadable = [as_text(reason) for reason in index.unreadable.values()]
        done = len(index) + len(unreadable)
        self.progress = Progress(len(index), done, done + index.waiting, finished, unreadable)

    def _search(self, turn: SearchTurn) -> PhotoSearch:
        """The request for the next question follows that for the photos, and shares its search."""
        index = self._opened_index()
        from dialoggraph.workflows.find import find

        said = turn.description, turn.turns
        if self._latest is None or self._latest[0] != said:
            search = find(index, turn.description, model=self._model)
            for question, answer in turn.turns:
                search.add(question, answer)
            self._latest = said, search
        search = self._latest[1]
        search.second_look = turn.second_look
        self._worker.doing = "Looking closer at the best photos" if turn.second_look else None
        return search
