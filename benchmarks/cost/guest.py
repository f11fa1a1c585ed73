"""The workloads that run under qemu. The arguments are directories to import from.

Standard input and output carry pickles: first a function's name and arguments, last its result.
"""

import contextlib
import functools
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

_section_stack = [0]


@contextlib.contextmanager
def count_section(section: int) -> Iterator[None]:
    """Attribute the `with` block to `section`, except for nested sections. Section 0 is not recorded."""
    _section_stack.append(section)
    _signal_section()
    try:
        yield
    finally:
        _section_stack.pop()
        _signal_section()


def _signal_section() -> None:
    with contextlib.suppress(OSError):  # Only the plugin reads the argument, which is not a process ID.
        os.getsid(_section_stack[-1])


def _send_message(is_result: bool, message: Any) -> None:
    pickle.dump((is_result, message), sys.stdout.buffer)
    sys.stdout.buffer.flush()


def request_from_host(request: Any) -> Any:
    """Return the host's answer to `request`. The exchange is not counted."""
    with count_section(0):
        _send_message(False, request)
        return pickle.load(sys.stdin.buffer)


def run_models(runs: Sequence[tuple[str, Sequence[bytes], Any, Any]]) -> None:
    """Count the second inference of each of `runs`, as sections 1, 2, and so on."""
    from e2vts.runtime.backends import BackendSettings, load_model
    from e2vts.runtime.filters.early_exit import compose_with_early_exit

    for section, (backend, files, inputs, warm_up_inputs) in enumerate(runs, 1):
        model = compose_with_early_exit([load_model(backend, file, BackendSettings()) for file in files])
        model(warm_up_inputs or inputs)
        with count_section(section):
            model(inputs)


def run_pipeline(
    bundle: str, kernel_library: str, inputs: list[str], decode_inputs: list[str], emulates_networks: bool
) -> tuple[list[dict[str, int]], dict[tuple[int, str], int]]:
    """Return the work of each input, and the section of each pair of an input's index and a stage."""
    import cv2

    from e2vts.runtime import Spotter, kernels
    from e2vts.runtime.bundle.loader import Bundle
    from e2vts.runtime.io.inputs import spot_input
    from e2vts.runtime.video.sources.file import FileSource

    works: list[dict[str, int]] = []
    sections: dict[tuple[int, str], int] = {}

    def count_stage(stage: str) -> contextlib.AbstractContextManager[None]:
        return count_section(sections.setdefault((len(works), stage), len(sections) + 1))

    def run_network(task: str, index: int, model: Callable[[Any], Any], tensors: Any) -> Any:
        if not emulates_networks:
            return request_from_host((task, index, tensors))
        with count_stage(task):
            return model(tensors)

    def load_models(self: Bundle, task: str, threads: int, load: Any = Bundle.load_models) -> list[Any]:
        parts = load(self, task, threads) if emulates_networks else self.manifest.models[task].files
        return [functools.partial(run_network, task, index, part) for index, part in enumerate(parts)]

    cv2.setNumThreads(1)
    kernels.load_library(Path(kernel_library))
    with mock.patch.multiple(Bundle, load_models=load_models, load_kernels=lambda _: None):
        spotter = Spotter(bundle, threads=1)
    stats = spotter.stats
    if decode_inputs:  # The first use of a module imports it, which a long video would not show.
        for location in (decode_inputs[0], *inputs[-2:]):
            list(spot_input(spotter, location))
    else:
        import e2vts.runtime.video.pipeline
        import e2vts.runtime.video.sources.factory  # noqa: F401
    measure_stage = stats.measure_stage

    @contextlib.contextmanager
    def measure_and_count_stage(name: str, **quantities: int) -> Iterator[None]:
        with count_stage(name), measure_stage(name, **quantities):
            yield

    with mock.patch.object(stats, "measure_stage", measure_and_count_stage):
        for location in inputs:
            stats.work.clear()
            with count_stage("other"):
                list(spot_input(spotter, location))
            works.append(dict(stats.work))
    for location in decode_inputs:
        source = FileSource(location, spotter.options, threading.Event())
        frames = source.read_frames()
        next(frames)  # Opens the file.
        source.stats.work.clear()
        with count_stage("decode"):
            list(frames)
        works.append(dict(source.stats.work))
    return works, sections


def run_ncnn_models(definitions: Sequence[tuple[str, int]]) -> None:
    """Count one inference of each of ncnn's `.param` files, on a square image of the given side."""
    import ncnn

    for section, (path, side) in enumerate(definitions, 1):
        network = ncnn.Net()
        network.opt.num_threads = 1
        network.opt.use_vulkan_compute = False
        network.load_param(path)
        network.load_model(ncnn.DataReaderFromEmpty())
        image = ncnn.Mat((side, side, 3))
        image.fill(0.01)
        with count_section(section), network.create_extractor() as extractor:
            extractor.input(network.input_names()[0], image)
            extractor.extract(network.output_names()[0])


if __name__ == "__main__":
    sys.path[:0] = sys.argv[1:]
    function_name, arguments = pickle.load(sys.stdin.buffer)
    function: Callable[..., Any] = globals()[function_name]
    _send_message(True, function(*arguments))
