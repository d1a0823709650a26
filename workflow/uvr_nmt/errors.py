"""The error that users see as a message, with no traceback."""


class UserError(Exception):
    """Bad input or settings. The message names the file or setting, and the cause."""


class LineError(UserError):
    """A fault in one of many lines. A caller that knows their file can name it."""

    def __init__(self, number: int, cause: str) -> None:
        super().__init__(f"line {number}: {cause}")
        self.number, self.cause = number, cause
