from dataclasses import fields, replace

import pytest

from e2vts.compiler.passes import create_passes
from e2vts.compiler.pipeline.results import Report
from e2vts.compiler.settings import BuildSettings
from e2vts.targets.profiles import load_target

SETTINGS = BuildSettings(load_target("rpi4"), sparsity=0.5)


def list_pass_names(task, **changes):
    return [compiler_pass.name for compiler_pass in create_passes(replace(SETTINGS, **changes), task)]


def test_settings_enable_and_disable_passes():
    expected = ["prune", "recover", "dct subspace", "export", "early exit", "quantize", "compress", "lower"]
    assert list_pass_names("detector", dct=0.3) == expected
    assert list_pass_names("recognizer", sparsity=0, quantize="none", dct="off") == ["export", "lower"]


@pytest.mark.parametrize(
    ("changes", "expected_name"),
    [
        ({"sparsity": 0.6}, "prune"),
        ({"recover": 1}, "recover"),
        ({"max_drop": 3}, "recover"),
        ({"backend": "tflite"}, "quantize"),
        ({"dct": "off"}, "quantize"),
        ({"target": replace(SETTINGS.target, weight_bits=7)}, "quantize"),
        ({"target": load_target("rpi-zero2", "bookworm")}, None),
    ],
)
def test_setting_first_changes_the_pass_that_uses_it(changes, expected_name):
    passes = zip(
        create_passes(SETTINGS, "detector"),
        create_passes(replace(SETTINGS, **changes), "detector"),
        strict=False,
    )
    assert next((old.name for old, new in passes if repr(old) != repr(new)), None) == expected_name


def test_reports_have_the_released_keys_and_no_key_twice():
    keys = [field.name for report_type in Report.__subclasses__() for field in fields(report_type)]
    assert len(keys) == len(set(keys))
    assert set(keys) >= {
        *("source", "source_sha256", "trained_sparsities", "metric", "test_data", "sparsity", "filters"),
        *("refit_points", "recovery_minutes", "dct_alpha", "projected_points", "subspace_minutes"),
        *(
            "early_exit",
            "float_arithmetic",
            "float_points",
            "quantize",
            "float_layers",
            "dct",
            "coded_layers",
        ),
    }
