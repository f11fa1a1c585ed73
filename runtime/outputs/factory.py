"""Opening the destinations that `--output` names."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..errors import E2vtsError
from ..io.records import Record
from .base import OutputSettings, RecordOutput
from .file import FileOutput
from .stdout import StandardOutput


def _open_mqtt_output(url: str, is_only_output: bool) -> RecordOutput:
    from .mqtt import MqttOutput  # Imports paho and the network stack, which most runs do not need.

    return MqttOutput(url, is_only_output)


URL_OUTPUTS: dict[str, Callable[[str, bool], RecordOutput]] = {"mqtt": _open_mqtt_output}
"""By URL scheme. A factory takes the URL, and whether no local output receives the records too."""


class _OutputGroup(RecordOutput):
    def __init__(self, outputs: Sequence[RecordOutput]) -> None:
        self._outputs = outputs

    def write(self, record: Record) -> None:
        for output in self._outputs:
            output.write(record)

    def sync(self) -> None:
        for output in self._outputs:
            output.sync()

    def count_queued_records(self) -> int:
        return sum(output.count_queued_records() for output in self._outputs)


def get_url_scheme(destination: str) -> str | None:
    """Return the scheme of `destination`, or None if it is a path. Raises `E2vtsError` if unsupported."""
    # One slash also counts, so that a mistyped URL does not become a directory named `mqtt:`.
    match = re.match(r"([A-Za-z][A-Za-z0-9+.-]+):/", destination)
    if match is None:
        return None
    scheme = match[1].lower()
    if scheme not in URL_OUTPUTS:
        supported = " or ".join(f"{name}://" for name in URL_OUTPUTS)
        raise E2vtsError(f"--output does not support {scheme} URLs; give a file, or {supported}")
    return scheme


@contextlib.contextmanager
def open_outputs(destinations: Sequence[str], settings: OutputSettings) -> Iterator[RecordOutput]:
    """Yield an output that writes to all `destinations`: paths, URLs, or `-`, which is the default."""
    schemes = {destination: get_url_scheme(destination) for destination in destinations or ["-"]}
    with contextlib.ExitStack() as stack:
        outputs = []
        for destination, scheme in schemes.items():
            if scheme:
                output = URL_OUTPUTS[scheme](destination, all(schemes.values()))
            elif destination == "-":
                output = StandardOutput(settings)
            else:
                output = FileOutput(Path(destination), settings)
            outputs.append(stack.enter_context(contextlib.closing(output)))
        yield _OutputGroup(outputs)
