from click.testing import CliRunner

from e2vts.compiler.cli import main


def test_targets_lists_each_board_and_the_host():
    rows = CliRunner().invoke(main, ["targets"]).stdout.splitlines()[1:]
    assert [row.split()[0] for row in rows] == ["rpi-zero2", "rpi3", "rpi4", "rpi5", "host"]
