import ast
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.cli import assert_success, run_command

from e2vts.compiler.cli import main

ROOT = Path(__file__).parent.parent
ALLOWED_IMPORTS = {
    "runtime": set(),
    "models": {"runtime"},
    "targets": {"runtime"},
    "compiler": {"runtime", "models", "targets"},
}
DEVICE_MODULES = {
    "ai_edge_litert",
    "av",
    "click",
    "cv2",
    "numpy",
    "onnxruntime",
    "PIL",
    "paho",
    "rapidfuzz",
    "regex",
    "tqdm",
}


def iter_imports(package):
    """Yield the file and the absolute module name of each import in `package`."""
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = ("e2vts", *path.relative_to(ROOT).parts)[: -node.level] if node.level else ()
                yield path, ".".join([*base, *filter(None, [node.module])])


@pytest.mark.parametrize("package", ALLOWED_IMPORTS)
def test_packages_import_only_those_below_them(package):
    used = {name.split(".")[1] for _, name in iter_imports(package) if name.startswith("e2vts.")}
    assert used - {package} <= ALLOWED_IMPORTS[package]


def test_runtime_imports_only_the_libraries_in_a_bundle():
    available = sys.stdlib_module_names | DEVICE_MODULES | {"e2vts"}
    unavailable = {
        (str(path.relative_to(ROOT)), name.split(".")[0])
        for path, name in iter_imports("runtime")
        if name.split(".")[0] not in available
    }
    # The JIT fallback imports numba only on a host that cannot load the bundle's compiled kernels.
    assert unavailable == {("runtime/kernels/__init__.py", "numba")}


def test_help_imports_no_heavy_library():
    check = "import sys, e2vts.compiler.cli; print(sorted({'numpy', 'cv2', 'torch'} & set(sys.modules)))"
    assert assert_success(run_command(sys.executable, "-c", check)).stdout.strip() == "[]"


def test_each_command_has_its_own_help():
    for name, command in main.commands.items():
        assert command.help == command.callback.__doc__
        assert f"e2vts {name} " in CliRunner().invoke(main, [name, "--help"], prog_name="e2vts").output


@pytest.mark.parametrize("package", ["compiler", "runtime"])
def test_package_has_no_more_than_twelve_top_level_modules(package):
    assert len([path for path in (ROOT / package).glob("*.py") if not path.name.startswith("__")]) <= 12
