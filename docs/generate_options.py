"""Write docs/options.md from the commands' own definitions: `python docs/generate_options.py`."""

import re
from pathlib import Path

import click

from e2vts.compiler.cli import main
from e2vts.runtime.cli.base import Command

PAGE = Path(__file__).with_name("options.md")
_COMMAND_NAMES = ("spot", "ask", "bench", "selftest", "power", "verify", "deploy", "status", "rollback")
_INTRODUCTION = """\
# Options

The commands that read text and manage devices, as their `--help` describes them. An option that an earlier
command on this page has too is listed by name only. `python docs/generate_options.py` writes this page.
"""


def _render_row(flags: str, description: str) -> str:
    text, *annotations = re.split(r"\s*\[(?=default|required|-?[\d.]+<=)", description)
    values = "; ".join(annotation.removesuffix("]") for annotation in annotations)
    values = re.sub(r"(\S+)<=x<=(\S+)", r"\1 to \2", values).replace("default: ", "")
    cells = (f"`{flags.removesuffix(' RANGE')}`", text, values)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def render_page() -> str:
    lines = [_INTRODUCTION]
    known_rows = set()
    for name in _COMMAND_NAMES:
        command = main.commands[name]
        assert isinstance(command, Command)
        context = click.Context(command, show_default=True, help_option_names=[])
        usage = " ".join(command.collect_usage_pieces(context))
        lines += [f"## {name}\n", f"`{name} {usage}`: {command.get_short_help_str()}\n"]
        repeated_names = []
        for title, rows in command.group_options(context).items():
            new_rows = [_render_row(*row) for row in rows if row not in known_rows]
            if new_rows:
                lines += [f"| {title} | | default; range |", "|---|---|---|", *new_rows, ""]
            if title == "Options" or new_rows:
                repeated_names += [f"`{row[0].split()[0]}`" for row in rows if row in known_rows]
            elif rows:
                repeated_names.append(f'the "{title}" options')
            known_rows.update(rows)
        if repeated_names:
            lines.append(f"As above: {', '.join(repeated_names)}.\n")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render_page())
