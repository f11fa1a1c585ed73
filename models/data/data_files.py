"""The files that a path given as data stands for."""

from collections.abc import Collection
from pathlib import Path

from e2vts.runtime.bundle.manifest import MANIFEST_NAME
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import list_visible_files
from e2vts.runtime.io.media import is_image

from .examples import PREVIEW_SUFFIX

_SIDECAR_NAMES = ("gt_{}.txt", "{}.txt", "gt_{}.csv", "{}.csv", "{}.json", "{}.xml")
_SIBLING_LABEL_NAMES = ("labels", "annotations", "annotations.xml")
"""Where YOLO, COCO and CVAT keep the labels of a directory named `images`."""


def list_data_files(path: Path) -> list[Path]:
    """Return the files under a directory, except previews and bundles; or a file, with an image's labels."""
    if not path.exists():
        raise E2vtsError(f"{path}: no such file or directory")
    if not path.is_dir():
        sidecars = [path.with_name(name.format(path.stem)) for name in _SIDECAR_NAMES if is_image(path)]
        return [path, *[sidecar for sidecar in sidecars if sidecar.is_file()][:1]]
    if _is_bundle(path):
        raise E2vtsError(f"{path}: is a bundle, not data; `eval` compares bundles with --baseline")
    files = list_visible_files(path)
    bundles = {file.parent for file in files if file.name == MANIFEST_NAME and _is_bundle(file.parent)}
    return [
        file
        for file in files
        if not file.stem.endswith(PREVIEW_SUFFIX) and not (bundles and bundles.intersection(file.parents))
    ]


def list_neighboring_images(path: Path) -> list[Path]:
    """Return the images that labels at `path` may refer to, if no given path holds any."""
    directory = path if path.is_dir() else path.parent
    candidates = [*directory.iterdir(), *list_visible_files(directory / "images")]
    if directory.name in _SIBLING_LABEL_NAMES:
        candidates += list_visible_files(directory.parent / "images")
    return list(filter(is_image, candidates))


def check_no_sibling_labels(path: Path, read_files: Collection[Path]) -> None:
    """Raise `E2vtsError` if `path` is in an export's `images`, whose labels are not in `read_files`."""
    for directory in (path, *path.parents[:2]):
        if directory.name != "images":
            continue
        for labels in filter(Path.exists, map(directory.with_name, _SIBLING_LABEL_NAMES)):
            if not any(file.is_relative_to(labels) for file in read_files):
                raise E2vtsError(
                    f"{path}: its labels seem to be in {labels}; give {directory.parent} instead"
                )


def _is_bundle(directory: Path) -> bool:
    return (directory / MANIFEST_NAME).is_file() and (directory / "models").is_dir()
