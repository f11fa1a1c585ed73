"""Deploying to, querying and rolling back a device."""

import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm

from e2vts.runtime.bundle.directory import BundleDirectory
from e2vts.runtime.bundle.manifest import MANIFEST_NAME
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import compute_sha256

from .connection import Device, send_request
from .service_spec import ServiceSpec

_COMPRESSION_LEVEL = 3  # Faster than a Pi's network link.


@dataclass(frozen=True)
class Activation:
    """The outcome of a deployment or a rollback."""

    build_id: str
    is_running: bool
    """Whether the service was started."""
    sent_bytes: int | None = None
    """The uncompressed size of the files that the device lacked; None for a rollback."""


class Deployment:
    """A verified bundle and an optional service, which can be sent to any number of devices."""

    def __init__(self, bundle_directory: Path, service: ServiceSpec | None, settle_seconds: float) -> None:
        bundle = BundleDirectory(bundle_directory)
        if damaged_files := bundle.find_damaged_files():
            raise E2vtsError(
                f"{bundle_directory / damaged_files[0]} is damaged or missing; build the bundle again"
            )
        bytecode = (str(path.relative_to(bundle_directory)) for path in bundle_directory.glob("lib/**/*.pyc"))
        names = [*bundle.list_present_files(), MANIFEST_NAME, *bytecode]
        self._paths = {name: bundle_directory / name for name in names} | (service.files if service else {})
        digests = {
            name: bundle.manifest.files.get(name) or compute_sha256(path)
            for name, path in self._paths.items()
        }
        self._request = {
            "command": "deploy",
            "files": digests,
            "is_models_only": bundle.is_models_only,
            "runtime": bundle.manifest.runtime,
            "settle": settle_seconds,
            "service": service
            and {
                "log": service.log_name,
                "arguments": service.arguments,
                "device_paths": service.device_paths,
            },
        }

    def deploy_to_device(self, device: Device) -> Activation:
        """Send the files that `device` lacks, and activate the release. Raises `E2vtsError` on failure."""
        sizes: dict[str, int] = {}

        def upload_files(names: list[str], stream: IO[bytes]) -> None:
            sizes.update({name: self._paths[name].stat().st_size for name in names if name in self._paths})
            bar = tqdm(
                desc=device.destination,
                total=sum(sizes.values()),
                unit="B",
                unit_scale=True,
                leave=False,
                disable=None,
            )
            with (
                bar,
                tarfile.open(
                    None, "w|gz", stream, compresslevel=_COMPRESSION_LEVEL, dereference=True
                ) as archive,
            ):
                for name, size in sizes.items():
                    archive.add(self._paths[name], name)
                    bar.update(size)

        result = send_request(device, self._request, upload_files)
        return Activation(result["build"], result["is_running"], sum(sizes.values()))


def roll_back_device(device: Device, settle_seconds: float) -> Activation:
    """Make the previous release of `device` current. Raises `E2vtsError` on failure."""
    result = send_request(device, {"command": "rollback", "settle": settle_seconds})
    return Activation(result["build"], result["is_running"])


def fetch_status(device: Device) -> dict[str, Any]:
    """Return the health of `device`, with the keys that docs/json.md lists."""
    return {"host": device.destination} | send_request(device, {"command": "status"})
