"""The `ask` command: answers LPCVC 2020 queries about a video."""

from pathlib import Path
from typing import Any

import click

from ..errors import DamagedVideoError, E2vtsError
from ..io.files import write_atomically
from ..io.media import is_live
from .base import define_command, logger
from .options import add_spotter_options, bundle_option, create_spotter
from .signals import stop_on_signal


@define_command
@click.argument("video")
@click.argument("questions", type=click.Path(dir_okay=False, path_type=Path))
@bundle_option
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the answers here, such as answers.txt.",
)
@add_spotter_options
def ask(video: str, questions: Path, output: Path | None, **options: Any) -> None:
    """For each word asked, list the other words seen with it.

    QUESTIONS is a file such as `STAIR;B005;`. The answer is one line, such as
    `STAIR: EXIT 2;B005: Conference Room;`, with `-` for a word that was never seen.

    Examples:
      run ask flight.mp4 questions.txt --output answers.txt
    """
    from ..io.inputs import spot_input
    from ..text.questions import format_answers, read_questions

    options["lines"] = False
    queries = read_questions(questions)
    words = []
    damage_error = None
    with stop_on_signal() as stop:
        try:
            for word in spot_input(create_spotter(**options), video, stop):
                word.crop = None  # Only the text and times are needed, and crops accumulate.
                words.append(word)
        except DamagedVideoError as error:
            damage_error = error
    answers = format_answers(queries, words)
    if stop.is_set() and not is_live(video):  # A signal is the only way in which a live source ends.
        logger.info("incomplete answers: %s", answers)
        raise E2vtsError(f"interrupted before the end of {video}; no answers were written")
    if output:
        write_atomically(output, f"{answers}\n".encode())
    else:
        click.echo(answers)
    if damage_error:
        logger.warning("%s", damage_error)
        raise SystemExit(1)
