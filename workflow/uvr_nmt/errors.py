"""The error that users see as a message, with no traceback."""


class UserError(Exception):
    """Bad input or settings. The message names the file or setting, and the cause."""
