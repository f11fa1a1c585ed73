import functools

import pytest

from e2vts.runtime.energy.meters import ina, rapl


@pytest.fixture
def write_sysfs(tmp_path, monkeypatch):
    """Point the sysfs drivers at a temporary tree, and return a function that writes attributes in it."""
    monkeypatch.setattr(ina, "InaMeter", functools.partial(ina.InaMeter, sysfs=tmp_path))
    monkeypatch.setattr(rapl, "RaplMeter", functools.partial(rapl.RaplMeter, sysfs=tmp_path))

    def write_attributes(device, **attributes):
        directory = tmp_path / "class" / device
        directory.mkdir(parents=True, exist_ok=True)
        for name, value in attributes.items():
            (tmp_path / "next").write_text(f"{value}\n")
            (tmp_path / "next").replace(directory / name)

    return write_attributes
