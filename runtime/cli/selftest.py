"""The `selftest` command: checks a bundle's integrity and its output on this machine."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import E2vtsError
from .base import define_command, logger
from .options import bundle_option, create_spotter

if TYPE_CHECKING:
    from ..bundle.comparison import Comparison


@define_command
@bundle_option
def selftest(bundle: Path) -> None:
    """Check the bundle's files, and read its samples against the recorded answers.

    For a board's bundle, it also prints the measured time of a detection and of a word beside the estimate.

    Examples:
      run selftest
    """
    from ..bundle.directory import BundleDirectory

    if damaged_files := BundleDirectory(bundle).find_damaged_files():
        remainder = f" and {len(damaged_files) - 1} more" if len(damaged_files) > 1 else ""
        raise E2vtsError(f"damaged or missing: {damaged_files[0]}{remainder}; copy the bundle again")
    from ..bundle.selftest import check_samples  # Imports the libraries, which are now known to be intact.
    from ..cost.timing import generate_timing_lines

    spotter = create_spotter(bundle)
    report_comparison(check_samples(spotter), "when it was built")
    for line in generate_timing_lines(spotter.bundle):
        click.echo(line)


def report_comparison(comparison: "Comparison", reference: str) -> None:
    """Print `comparison`, and raise `E2vtsError` on a mismatch. `reference` names the expected run."""
    for line in comparison.tolerated_mismatches:
        logger.info("tolerated, being near the confidence threshold: %s", line)
    for line in comparison.mismatches:
        logger.error("%s", line)
    if comparison.mismatches:
        raise E2vtsError(f"the bundle does not read as it did {reference}")
    click.echo(f"ok: {comparison.match_count} words read as {reference}")
