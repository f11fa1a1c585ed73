"""The interface of a record destination."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ..io.records import Record


@dataclass(frozen=True)
class OutputSettings:
    format_name: str | None = None
    """A key of `FORMATS`, or None to choose by the destination."""
    extra_columns: tuple[str, ...] = ()
    """The keys of `OPTIONAL_COLUMNS` that this run's records can have."""
    max_file_bytes: int | None = None
    """The size at which a file is rotated."""
    max_total_bytes: int | None = None
    """The combined size of a file and its archives above which the oldest archives are deleted."""


class RecordOutput(ABC):
    @abstractmethod
    def write(self, record: Record) -> None:
        """Deliver or queue `record`, without waiting for a network."""

    def sync(self) -> None:  # noqa: B027
        """Commit the records written so far to storage, if the destination is a file."""

    def close(self) -> None:  # noqa: B027
        """Deliver what is queued. Raises `E2vtsError` if any record did not reach the destination."""

    def count_queued_records(self) -> int:
        """Return the number of records that await delivery. May be called from any thread."""
        return 0
