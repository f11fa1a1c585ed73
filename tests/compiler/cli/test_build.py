import pytest
from click.testing import CliRunner

from e2vts.compiler.cli import main


@pytest.mark.parametrize(
    "option", ["--sparsity=1", "--sparsity=70", "--dct=2", "--dct=some", "--max-drop=nan", "--size=0"]
)
def test_out_of_range_option_is_a_usage_error(option):
    result = CliRunner().invoke(main, ["build", option])
    assert result.exit_code == 2
    assert f"Invalid value for '{option.split('=')[0]}'" in result.stderr
