"""An evaluation's scores as indented text."""

from collections.abc import Iterator, Mapping
from typing import Any

from e2vts.runtime.text.sanitization import escape_control_characters


def format_scores(scores: Mapping[str, Any]) -> str:
    """Format the JSON object that `eval` prints for a terminal, with one line for each score."""
    sections = {
        name: value for name, value in scores.items() if name not in ("summary", "baseline", "difference")
    }
    lines = [*_iter_lines(sections, indent=""), *_iter_summary_lines(scores)]
    return "\n".join(map(escape_control_characters, lines))


def _iter_summary_lines(scores: Mapping[str, Any]) -> Iterator[str]:
    if "summary" in scores:
        yield f"{'summary':<40}bundle  baseline  difference" if "baseline" in scores else "summary"
    for metric, value in scores.get("summary", {}).items():
        line = f"  {metric:<38}{value:.3f}"
        if metric in scores.get("difference", {}):
            line += f"   {scores['baseline']['summary'][metric]:.3f}     {scores['difference'][metric]:+.3f}"
        yield line


def _iter_lines(scores: Mapping[str, Any], indent: str) -> Iterator[str]:
    for name, value in scores.items():
        label = indent + name.replace("_", " ")
        if name == "by_track":
            for row in value:
                readings = " ".join(row["read"]) or "(not read)"
                yield f"{indent}track {row['track']:<8}{row['text']:<22}{readings}"
        elif name in ("missed", "unlisted"):
            yield f"{label:<40}{' '.join(value)}".rstrip()
        elif isinstance(value, list) or (isinstance(value, dict) and not indent):
            for section in value if isinstance(value, list) else [value]:
                yield label
                yield from _iter_lines(section, indent + "  ")
        elif isinstance(value, dict):
            yield f"{label:<40}" + "   ".join(f"{key} {score}" for key, score in value.items())
        else:
            yield f"{label:<40}{value}"
