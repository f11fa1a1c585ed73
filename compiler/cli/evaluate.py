"""`e2vts eval`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from e2vts.models.evaluation.summary import Threshold, check_thresholds, parse_threshold
from e2vts.runtime.cli.base import define_command, logger, option_group
from e2vts.runtime.cli.options import add_spotter_options, create_spotter, should_print_table, table_option

from .options import (
    EXISTING_FILE,
    EXISTING_PATH,
    OUTPUT_FILE,
    bundle_argument,
)


def _parse_thresholds(
    _context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]
) -> list[Threshold]:
    try:
        return [parse_threshold(value) for value in values]
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@define_command
@bundle_argument
@click.argument("data", nargs=-1, required=True, type=EXISTING_PATH)
@click.option(
    "--key",
    type=EXISTING_FILE,
    help="LPCVC's right answers. DATA is then the video, or the answers that `ask` gave.",
)
@click.option(
    "--gallery",
    type=OUTPUT_FILE,
    help="The page of worst failures. [default: BUNDLE-failures.html]",
)
@table_option
@option_group("Comparison")
@click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    metavar="BUNDLE",
    help="Also score this bundle, and print the differences.",
)
@click.option(
    "--fail-under",
    "thresholds",
    multiple=True,
    callback=_parse_thresholds,
    metavar="METRIC=VALUE",
    help="Exit with status 1 if a metric is lower, as in spotting.f=0.8; may be given several times.",
)
@add_spotter_options
def eval_(
    bundle: Path,
    data: tuple[Path, ...],
    key: Path | None,
    gallery: Path | None,
    baseline: Path | None,
    thresholds: list[Threshold],
    format_name: str | None,
    **options: Any,
) -> None:
    """Score a bundle on labelled words, scenes and videos.

    Examples:
      e2vts eval dist/rpi4 labels
      e2vts eval dist/rpi4 flight.mp4 words.txt
      e2vts eval dist/new labels --baseline dist/old --fail-under spotting.f=0.8
    """
    from e2vts.models.evaluation.evaluate import (
        compare_scores,
        evaluate_answers,
        evaluate_dataset,
        read_evaluation_data,
    )

    from ..report.gallery import FailureGallery
    from ..report.scores import format_scores

    spotter = create_spotter(bundle, **options)
    baseline_spotter = create_spotter(baseline, **options) if baseline else None
    scores: Mapping[str, Any]
    if key:
        scores = evaluate_answers(spotter, data, key)
        if baseline_spotter:
            scores = compare_scores(scores, evaluate_answers(baseline_spotter, data, key))
    else:
        gallery = gallery or Path(f"{bundle.resolve().name}-failures.html")
        failures = FailureGallery()
        dataset = read_evaluation_data(data)
        scores = evaluate_dataset(spotter, dataset, on_failure=failures.add)
        if baseline_spotter:
            scores = compare_scores(scores, evaluate_dataset(baseline_spotter, dataset))
        failures.write(gallery)
        logger.info("the worst failures are in %s", gallery)
    click.echo(format_scores(scores) if should_print_table(format_name) else json.dumps(scores, indent=1))
    check_thresholds(scores["summary"], thresholds)
