"""Cycles of ARM code, from qemu's counts of basic blocks and LLVM's pipeline model of each core.

Cache misses and mispredicted branches are not modeled; `calibration.py` measures the resulting error.
"""

import contextlib
import hashlib
import json
import os
import pickle
import re
import shutil
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import e2vts.runtime
from e2vts.runtime.backends import Tensors
from e2vts.runtime.io.files import write_atomically
from e2vts.targets.emulation.qemu import build_python_command
from e2vts.targets.profiles import load_target
from e2vts.targets.toolchain.libraries import install_device_libraries

from ..common import WORK_DIRECTORY

type BlockCounts = Counter[str]
"""Executions of each basic block, by its machine code in hex."""

BOARDS = {"cortex-a53": "rpi3", "cortex-a72": "rpi4", "cortex-a76": "rpi5"}
"""A board for each simulated core."""
CACHE_DIRECTORY = WORK_DIRECTORY.absolute() / "cost"

_SOURCE_DIRECTORY = Path(__file__).parent
_DIGITS_PER_INSTRUCTION = 8
_SIMULATED_FRACTION = 0.97  # Of a section's instructions. The rarer ones count as one cycle each.
_MAX_SIMULATED_BLOCKS = 3000  # For each section.
_ITERATION_COUNT = 12  # Repetitions of a block in llvm-mca, which amortize filling the pipeline.
_LLVM_OPTIONS = ("-mattr=+v8.2a,+dotprod,+fullfp16,+rcpc,+crypto",)
_UNMODELED_INSTRUCTION = re.compile(r"(bl|blr|ret|svc|mrs|msr|dmb|dc|hint|bti|paciasp|autiasp)\b")


class ModelRun(NamedTuple):
    """One inference to simulate."""

    backend: str
    files: Sequence[bytes]
    """A whole model, or the head and tail of a detector."""
    inputs: Tensors
    warm_up_inputs: Tensors | None = None
    """The inputs of the inference before, if they have another shape."""


@contextlib.contextmanager
def open_cache(name: str) -> Iterator[dict[str, Any]]:
    """Yield the JSON object `name` of `CACHE_DIRECTORY`, and store it afterwards."""
    path = CACHE_DIRECTORY / f"{name}.json"
    entries = json.loads(path.read_bytes()) if path.exists() else {}
    yield entries
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps(entries).encode())


def run_guest(
    cpu: str,
    library_directories: Sequence[Path],
    function_name: str,
    arguments: Sequence[Any],
    answer_request: Callable[[Any], Any] | None = None,
    os_release: str = "trixie",
) -> tuple[Any, dict[int, BlockCounts]]:
    """Call a function of `guest.py` on an emulated `cpu`. Return its result, and each section's counts.

    The guest imports this tree's runtime. `answer_request` serves its calls of `request_from_host`.
    """
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        plugin = directory / "plugin.so"
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", "-o", plugin, _SOURCE_DIRECTORY / "section_counter.c"],
            check=True,
        )
        shutil.copytree(e2vts.runtime.__path__[0], directory / "e2vts/runtime")
        (directory / "e2vts/__init__.py").touch()
        environment = {
            "PATH": os.environ["PATH"],
            "LC_ALL": "C.UTF-8",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "SECTION_COUNTS": str(directory / "counts"),
        }
        command = [
            *build_python_command(os_release, cpu, ["-plugin", str(plugin)]),
            *("-X", f"pycache_prefix={CACHE_DIRECTORY / 'bytecode'}"),
            *map(str, (_SOURCE_DIRECTORY / "guest.py", directory, *library_directories)),
        ]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        ) as guest:
            assert guest.stdin and guest.stdout
            reply: Any = (function_name, arguments)
            while True:
                pickle.dump(reply, guest.stdin)
                guest.stdin.flush()
                is_result, message = pickle.load(guest.stdout)
                if is_result:
                    break
                assert answer_request
                reply = answer_request(message)
        sections: dict[int, BlockCounts] = defaultdict(Counter)
        with (directory / "counts").open() as lines:
            for section, count, code in map(str.split, lines):
                sections[int(section)][code] += int(count)
    return message, sections


def compute_cycles(cpu: str, sections: Sequence[BlockCounts]) -> list[float]:
    """Return the cycles of each of `sections` on `cpu`."""
    selections = [_select_hot_blocks(counts) for counts in sections]
    with open_cache(f"blocks-{cpu}") as block_cycles:
        new_blocks = sorted(set().union(*selections) - block_cycles.keys())
        if new_blocks:
            block_cycles.update(zip(new_blocks, _simulate_blocks(cpu, new_blocks), strict=True))
    return [
        sum(
            count * (block_cycles[code] if code in hot_blocks else len(code) / _DIGITS_PER_INSTRUCTION)
            for code, count in counts.items()
        )
        for counts, hot_blocks in zip(sections, selections, strict=True)
    ]


def simulate_models(cpu: str, runs: Sequence[ModelRun]) -> list[float]:
    """Return the cycles of each of `runs` on one thread of `cpu`, after a warm-up. Results are cached."""
    libraries = get_library_directories()
    keys = [
        hashlib.sha256(
            b"".join(run.files)
            + b"reshaped" * bool(run.warm_up_inputs)
            + repr(([value.shape for value in run.inputs.values()], libraries)).encode()
        ).hexdigest()
        for run in runs
    ]
    with open_cache(f"models-{cpu}") as cycles:
        if new_runs := {key: tuple(run) for key, run in zip(keys, runs, strict=True) if key not in cycles}:
            _, sections = run_guest(cpu, libraries, "run_models", [list(new_runs.values())])
            counts = [sections[index + 1] for index in range(len(new_runs))]
            cycles.update(zip(new_runs, compute_cycles(cpu, counts), strict=True))
    return [cycles[key] for key in keys]


def get_library_directories() -> list[Path]:
    """Return the directories of the device's libraries, with both backends."""
    return [install_device_libraries(load_target("rpi4"), backend) for backend in ("onnx", "tflite")]


def _select_hot_blocks(counts: BlockCounts) -> set[str]:
    weights = Counter({code: count * len(code) for code, count in counts.items()})
    remaining = _SIMULATED_FRACTION * weights.total()
    hot_blocks = set()
    for code, weight in weights.most_common(_MAX_SIMULATED_BLOCKS):
        if remaining <= 0:
            break
        hot_blocks.add(code)
        remaining -= weight
    return hot_blocks


def _simulate_blocks(cpu: str, blocks: Sequence[str]) -> list[float]:
    """Return the cycles of one execution of each of `blocks`, in the steady state of a loop."""
    byte_list = "\n".join("0x" + bytes.fromhex(code).hex(" ").replace(" ", " 0x") for code in blocks)
    listing = _run_llvm_tool(["llvm-mc-19", "--disassemble", "-triple=aarch64"], byte_list)
    instructions = re.findall(r"(?m)^\s+([a-z].*)$", listing)
    lengths = [len(code) // _DIGITS_PER_INSTRUCTION for code in blocks]
    if len(instructions) != sum(lengths):
        raise RuntimeError(f"llvm-mc decoded {len(instructions)} of {sum(lengths)} instructions")
    modeled = ("nop" if _UNMODELED_INSTRUCTION.match(line) else line for line in instructions)
    regions = "".join(
        "# LLVM-MCA-BEGIN\n{}\n# LLVM-MCA-END\n".format("\n".join(next(modeled) for _ in range(length)))
        for length in lengths
    )
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={_ITERATION_COUNT}"]
    command += ["-all-views=0", "-summary-view", "-skip-unsupported-instructions=any"]
    totals = re.findall(r"Total Cycles: +(\d+)", _run_llvm_tool(command, regions))
    return [int(total) / _ITERATION_COUNT for total in totals]


def _run_llvm_tool(command: Sequence[str], text: str) -> str:
    return subprocess.run(
        [*command, *_LLVM_OPTIONS], input=text, capture_output=True, text=True, check=True
    ).stdout
