"""Logging, error handling and the click base classes that all commands share."""

import errno
import inspect
import io
import logging
import math
import os
import shutil
import sys
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

import click

from .. import __version__
from ..errors import E2vtsError
from ..text.sanitization import escape_control_characters, redact_credentials

logger = logging.getLogger("e2vts")

F = TypeVar("F", bound=Callable[..., Any])
_GROUP_ATTRIBUTE = "help_group"
_EXAMPLES_HEADING = "\nExamples:\n"
_CONTEXT_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110, "show_default": True}
_LEVEL_PREFIXES = {logging.WARNING: "warning: ", logging.ERROR: "error: "}


def format_log_record(record: logging.LogRecord) -> str:
    """Return the message of `record` as one line, without credentials or control characters."""
    message = escape_control_characters(redact_credentials(record.getMessage()))
    return _LEVEL_PREFIXES.get(record.levelno, "") + message


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # If tqdm is imported, a progress bar may be showing, and the line must go above it.
        write_line = sys.modules["tqdm"].tqdm.write if "tqdm" in sys.modules else print
        write_line(format_log_record(record), file=sys.stderr)


def format_error(error: BaseException) -> str:
    """Return the message to show the user for `error`."""
    if isinstance(error, shutil.Error) and isinstance(error.args[0], list):  # One item for each failed file.
        return f"could not copy {len(error.args[0])} files: {error.args[0][0][2]}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "out of memory" if isinstance(error, MemoryError) else str(error)


def run_with_error_handling(action: Callable[[], Any]) -> Any:
    """Configure logging and call `action`. An expected failure logs one line and exits with status 1."""
    logger.handlers = [_StderrHandler()]
    logger.propagate = False
    logger.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return action()
    except (E2vtsError, OSError, MemoryError) as error:
        if getattr(error, "errno", None) == errno.EPIPE:
            raise  # click exits without a message.
        logger.error("%s", format_error(error))
        if getattr(error, "errno", None) == errno.ENOSPC and sys.stdout is sys.__stdout__:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Otherwise the flush at exit fails again.
        raise SystemExit(1) from None


def option_group(title: str) -> Callable[[F], F]:
    """Return a decorator that lists the options below it, down to the next group, under `title` in help."""

    def label_options(function: F) -> F:
        for parameter in getattr(function, "__click_params__", ()):
            if not hasattr(parameter, _GROUP_ATTRIBUTE):
                setattr(parameter, _GROUP_ATTRIBUTE, title)
        return function

    return label_options


class Command(click.Command):
    """Adds error handling, `option_group` sections, and a docstring's final `Examples:` section."""

    def _split_help(self) -> tuple[str, str]:
        description, _, examples = inspect.cleandoc(self.help or "").partition(_EXAMPLES_HEADING)
        return description.strip(), textwrap.dedent(examples)

    def get_short_help_str(self, limit: int = 45) -> str:
        return super().get_short_help_str(sys.maxsize)  # The list of commands wraps it instead.

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(self._split_help()[0])

    def group_options(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        """Return the flags and the description of each option, by section title."""
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, _GROUP_ATTRIBUTE, "Options"), []).append(row)
        return sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, rows in self.group_options(ctx).items():
            with formatter.section(title):
                formatter.write_dl(rows)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if examples := self._split_help()[1]:
            with formatter.section("Examples"):
                formatter.write(textwrap.indent(examples, "  ") + "\n")

    def invoke(self, ctx: click.Context) -> Any:
        return run_with_error_handling(lambda: super(Command, self).invoke(ctx))


class CommandGroup(click.Group):
    """A group with `--version` that lists its commands in registration order."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings, context_settings=_CONTEXT_SETTINGS)
        click.version_option(__version__, prog_name="e2vts")(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def define_command(function: Callable[..., None]) -> click.Command:
    """Decorate `function` as a command with its name, less any trailing underscore."""
    name = function.__name__.removesuffix("_")
    # A click decorator keeps the first function's help text, so each command needs a new one.
    return click.command(name, cls=Command, context_settings=_CONTEXT_SETTINGS)(function)


class FiniteFloatRange(click.FloatRange):
    """A float range that, unlike click's, rejects NaN."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail("nan is not a number.", param, ctx)
        return number
