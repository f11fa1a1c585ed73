"""Running the product's commands in subprocesses, and editing copies of bundles."""

import hashlib
import json
import os
import shutil
import subprocess
import sys

import pytest

E2VTS_COMMAND = [sys.executable, "-m", "e2vts.compiler"]
TEST_WORD_COUNT = 240


def run_command(*command, **settings):
    """Run `command` with captured text output, and fail on a Python traceback."""
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=900, **settings)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def run_e2vts(*arguments, **settings):
    return run_command(*E2VTS_COMMAND, *arguments, **settings)


def assert_success(result):
    assert result.returncode == 0, result.stderr
    return result


def run_build(output_directory, *options):
    assert_success(
        run_e2vts("build", "--output", output_directory, "--test-words", TEST_WORD_COUNT, *options)
    )
    return output_directory


def parse_records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def get_sorted_texts(words):
    """Return the sorted texts of records or `Word` objects."""
    return sorted(word["text"] if isinstance(word, dict) else word.text for word in words)


def get_error_line(result, exit_status=1):
    """Return the only error line of a command that failed with `exit_status`."""
    assert result.returncode == exit_status, result.stderr
    (line,) = [line for line in result.stderr.splitlines() if line.lower().startswith("error:")]
    return line


def require_dependency(is_available, install_hint):
    """Skip the test if a dependency is missing; in CI, fail instead."""
    if not is_available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs: {install_hint}")


def copy_with_hard_links(source, destination):
    """Copy a directory quickly. Change the copy's files only with `replace_file`."""
    return shutil.copytree(source, destination, copy_function=os.link)


def replace_file(path, content):
    """Write `content` to a new inode at `path`, so that other hard links are unaffected."""
    mode = path.stat().st_mode
    path.unlink()
    path.write_bytes(content)
    path.chmod(mode)


def edit_manifest(bundle, mutate):
    manifest = json.loads((bundle / "manifest.json").read_text())
    mutate(manifest)
    replace_file(bundle / "manifest.json", json.dumps(manifest).encode())


def replace_bundle_file(bundle, name, content):
    """Replace the file `name` and update its digest in the manifest, so that the bundle stays valid."""
    replace_file(bundle / name, content)
    digest = hashlib.sha256(content).hexdigest()
    edit_manifest(bundle, lambda manifest: manifest["files"].update({name: digest}))
    return bundle
