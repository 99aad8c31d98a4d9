"""The errors that a user can cause and mend."""

import os


class InputError(ValueError):
    """A mistake in a file or an argument. The command line prints it and exits with status 2."""

    @classmethod
    def at(cls, file: str | os.PathLike[str], place: str | None, cause: str) -> InputError:
        """An error that reads ``file: place: cause``."""
        return cls(": ".join(part for part in (os.fspath(file), place, cause) if part))


class TrainingError(RuntimeError):
    """Training cannot go on, and the last checkpoint is whole."""
