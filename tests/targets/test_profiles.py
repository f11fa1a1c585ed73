import pytest

from e2vts.runtime import E2vtsError
from e2vts.targets.profiles import list_emulated_cpus, list_target_names, load_target


def test_every_shipped_board_loads_and_can_be_emulated():
    *boards, host = list_target_names()
    assert (boards, host) == (["rpi-zero2", "rpi3", "rpi4", "rpi5"], "host")
    for target in map(load_target, boards):
        assert set(target.features) <= set(list_emulated_cpus()[target.cpu].features.split())


def test_custom_profile_accepts_a_byte_order_mark_and_crlf(tmp_path):
    path = tmp_path / "rock.toml"
    path.write_bytes('\ufeffcpu = "Cortex-A76"\r\n\r\nthreads = 8\r\n'.encode())
    target = load_target(str(path), "bookworm")
    assert (target.name, target.cpu, target.threads, target.python) == ("rock", "cortex-a76", 8, "3.11")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("threads = 2", "cpu is missing"),
        ('cpu = "x"\ncores = 2', "unknown key 'cores'"),
        ('threads = "4"', "threads must be an integer from 1 to 256, not '4'"),
        ("cpu: a72", "line 1"),
    ],
)
def test_invalid_profile_names_the_cause(tmp_path, content, cause):
    (tmp_path / "board.toml").write_text(content)
    with pytest.raises(E2vtsError, match=cause):
        load_target(str(tmp_path / "board.toml"))
