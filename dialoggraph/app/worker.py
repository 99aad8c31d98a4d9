"""The one thread that loads and runs the models, and what it is doing."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

# A turn is often followed at once by another request, which should not wait for a step of indexing.
_LINGER_SECONDS = 0.3
# Waiting without a limit cannot be interrupted on Windows.
_IDLE_SECONDS = 0.5


class _Job(NamedTuple):
    work: Callable[[], Any]
    result: Future


class Worker(logging.Handler):
    """Runs jobs one at a time in the thread that calls `run`, and background steps while there is no job.

    If that is the main thread, Ctrl-C interrupts even a download.

    Attributes:
        doing: what the page should say that it waits for. Jobs set it, and so does whatever they log.
    """

    def __init__(self) -> None:
        super().__init__()
        self.doing: str | None = None
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()

    def submit[Result](self, work: Callable[[], Result]) -> Future[Result]:
        """Queue a job. One that is cancelled before it starts is skipped."""
        job = _Job(work, Future())
        self._jobs.put(job)
        return job.result

    def stop(self) -> None:
        """Make `run` return after the jobs that are queued."""
        self._jobs.put(None)

    def run(self, background: Callable[[], bool]) -> None:
        """Work until `stop`. ``background`` takes one short step, and says whether more are to come."""
        log = logging.getLogger("dialoggraph")
        log.addHandler(self)
        patience = 0.0
        try:
            while True:
                try:
                    job = self._jobs.get(timeout=patience)
                except Empty:
                    patience = 0 if background() else _IDLE_SECONDS
                else:
                    if job is None:
                        return
                    _finish(job)
                    patience = _LINGER_SECONDS
                self.doing = None
        finally:
            log.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        """Take a message, such as that of a download, as what is being waited for."""
        if self.doing is not None:
            self.doing = record.getMessage()


def _finish(job: _Job) -> None:
    if job.result.set_running_or_notify_cancel():
        try:
            job.result.set_result(job.work())
        except Exception as error:
            job.result.set_exception(error)
