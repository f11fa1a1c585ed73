"""The exceptions that the commands print without a traceback."""


class E2vtsError(Exception):
    """An error that the user can correct. The message is one line that names the cause."""


class DamagedVideoError(E2vtsError):
    """Raised after all the words that could be read from a truncated or corrupt video."""


def format_error_line(error: BaseException | str, max_length: int = 200) -> str:
    """Return the message of `error` as one line of at most `max_length` characters.

    An exception without a message gives the name of its type.
    """
    line = " ".join(str(error).split())[:max_length]
    return line or (type(error).__name__ if isinstance(error, BaseException) else "")
