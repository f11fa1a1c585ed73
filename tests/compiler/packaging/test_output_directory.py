import shutil
from pathlib import Path

import pytest

from e2vts.compiler.packaging.output_directory import open_previous_bundle, replace_directory_atomically
from e2vts.runtime import E2vtsError
from e2vts.runtime.bundle.directory import BundleDirectory

RELEASED_BUNDLE = Path(__file__).parents[2] / "released/v1/bundle"


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(RELEASED_BUNDLE, tmp_path / "bundle")


def test_replacement_keeps_only_files_that_the_user_added(bundle):
    (bundle / "models/notes.txt").write_text("notes")
    with replace_directory_atomically(bundle) as staging_directory:
        (staging_directory / "new").touch()
    files = sorted(str(path.relative_to(bundle)) for path in bundle.parent.rglob("*") if path.is_file())
    assert files == ["models/notes.txt", "new"]


def test_failure_leaves_the_previous_bundle(bundle):
    with pytest.raises(KeyboardInterrupt), replace_directory_atomically(bundle) as staging_directory:
        (staging_directory / "manifest.json").touch()
        raise KeyboardInterrupt
    assert BundleDirectory(bundle).find_damaged_files() == []
    assert list(bundle.parent.iterdir()) == [bundle]


@pytest.mark.parametrize("manifest", ['{"name": "my web app"}', '{"format": 1}', "[]", "<html>"])
def test_directory_with_another_manifest_is_refused(tmp_path, manifest):
    (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(E2vtsError, match="is not a bundle"):
        open_previous_bundle(tmp_path)
