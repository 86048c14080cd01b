"""The exceptions and the warning of the package."""


class Error(Exception):
    """`str()` gives the whole diagnostic, as the command prints it. Its unknown parts are `None`."""

    cause: str
    remedy: str | None
    file: str | None
    #: Lines and columns count from 1.
    line: int | None
    column: int | None

    def __init__(
        self,
        message: str,
        cause: str | None = None,
        remedy: str | None = None,
        place: tuple[str, int, int | None] | None = None,
    ) -> None:
        super().__init__(message)
        self.cause, self.remedy = cause or message, remedy
        self.file, self.line, self.column = place or (None, None, None)


class ProgramError(Error):
    """The program is mistaken, or does not suit the sizes of its inputs."""


class ListingError(Error):
    """A listing is mistaken, or did something illegal when it ran."""


class FileError(Error, OSError):
    """A program, a listing or a machine's description cannot be read."""


class OptionsError(Error, ValueError):
    """The target, one of its settings or another option is wrong."""


class InputError(Error, ValueError):
    """An argument is missing or unknown, or has the wrong shape or value."""


class DtypeError(InputError, TypeError):
    """An argument has the wrong type."""


class LimitError(Error):
    """The program does not fit the simulated machine, or the run does not fit this computer."""


class Timeout(Error, TimeoutError):
    """Mapping or running took longer than `timeout`."""


class MismatchError(Error):
    """Validation found a result that is not the reference interpreter's."""


class InternalError(Error):
    """A fault in mmap itself."""


class SaturationWarning(RuntimeWarning):
    """An output that is no image holds a limit of its type, in place of a value beyond it."""
