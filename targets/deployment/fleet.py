"""Applying one operation to many devices."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from e2vts.runtime.errors import E2vtsError

from .connection import Device


def map_devices[T](
    operation: Callable[[Device], T], devices: Sequence[Device], job_count: int
) -> Iterator[tuple[Device, T | E2vtsError]]:
    """Run `operation` on `job_count` devices at a time, and yield each result or error, in order."""

    def try_operation(device: Device) -> T | E2vtsError:
        try:
            return operation(device)
        except E2vtsError as error:
            return error

    with ThreadPoolExecutor(job_count) as executor:
        yield from zip(devices, executor.map(try_operation, devices), strict=True)
