"""Giving a command's options as a TOML file or as keywords. Both pass the command line's own checks."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import read_text

from .options import EXISTING_FILE


def parse_keywords(command: click.Command, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments for `command`'s function. A keyword whose value is None keeps its default."""
    try:
        defaults = {}
        for keyword, value in keywords.items():
            option = _find_option(command, keyword)
            if value is not None:
                defaults[option.name] = _format_value(option, keyword, value)
        return command.make_context(command.name, [], default_map=defaults).params
    except click.UsageError as error:
        raise E2vtsError(error.format_message()) from None


def _load_config(context: click.Context, config_parameter: click.Parameter, path: Path | None) -> None:
    """Make the file's values the defaults of the other options."""
    if path is None:
        return
    defaults = {}
    try:
        for key, value in tomllib.loads(read_text(path)).items():
            option = _find_option(context.command, key)
            if option is config_parameter or option.name in defaults:
                raise E2vtsError(f"{key} is already set")
            value = _format_value(option, key, value)
            if isinstance(value, list):
                value = [_resolve_path(option, item, path.parent) for item in value]
            elif isinstance(value, str):
                value = _resolve_path(option, value, path.parent)
            option.type_cast_value(context, value)
            defaults[str(option.name)] = value
    except click.BadParameter as error:
        raise click.UsageError(f"{path}: {key}: {error.message}") from None
    except (E2vtsError, tomllib.TOMLDecodeError) as error:
        raise click.UsageError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    context.default_map = defaults | dict(context.default_map or {})


def _find_option(command: click.Command, key: str) -> click.Option:
    options = {
        flag.removeprefix("--").replace("-", "_"): option
        for option in command.params
        if isinstance(option, click.Option)
        for flag in option.opts
        if flag.startswith("--")
    }
    name = key.replace("-", "_")
    if name not in options:
        similar_names = difflib.get_close_matches(name, options, n=1)
        hint = (
            f"did you mean {similar_names[0]}?" if similar_names else f"the options are {', '.join(options)}"
        )
        raise E2vtsError(f"unknown option {key!r}; {hint}")
    return options[name]


def _format_value(option: click.Option, key: str, value: Any) -> bool | str | list[str]:
    """Return `value` as the command line would give it, so that click truncates no float to an integer."""
    if option.is_flag:
        if not isinstance(value, bool):
            raise E2vtsError(f"{key} must be true or false, not {value!r}")
        return value
    items = value if option.multiple and isinstance(value, list | tuple) else [value]
    for item in items:
        if isinstance(item, bool | bytes | list | tuple | set | Mapping):
            raise E2vtsError(f"{key} must be a number, a string or a path, not {item!r}")
    texts = [os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in items]
    return texts if option.multiple else texts[0]


def _resolve_path(option: click.Option, value: str, directory: Path) -> str:
    """Resolve a path against `directory`. Free text, such as a model's name, counts if the file exists."""
    path = os.path.join(directory, os.path.expanduser(value))
    return (
        path
        if isinstance(option.type, click.Path) or (option.type is click.STRING and os.path.isfile(path))
        else value
    )


config_option = click.option(
    "--config",
    type=EXISTING_FILE,
    metavar="FILE.toml",
    is_eager=True,
    expose_value=False,
    callback=_load_config,
    help="Read options from this file, with paths relative to it. The command line overrides them.",
)
