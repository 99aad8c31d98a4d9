"""What a job is made of."""

from collections.abc import Callable
from typing import NamedTuple

Work = Callable[[], object]


class OwnTime(NamedTuple):
    """What work returns that has timed itself."""

    seconds: float


class Job(NamedTuple):
    """``prepare`` does what is not timed, and returns the work. Without a ``limit``, it is the work's products.

    The ``command`` reads the lines ``typed`` from its standard input.
    """

    name: str
    prepare: Callable[[], Work]
    command: str | None = None
    limit: Callable[[], float] | None = None
    downloads: bool = False
    typed: tuple[str, ...] = ()
