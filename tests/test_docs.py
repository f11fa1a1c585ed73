import re
import runpy
import sys
import types
from pathlib import Path

import pytest
from support.compiler import make_context, make_graph_model

from e2vts.compiler.graph.layers import iter_layers
from e2vts.compiler.passes.lowering import LoweringPass
from e2vts.compiler.pipeline.manager import PassManager

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def list_anchors(page):
    """Return the anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_existing_files_and_headings(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target), f"{file}#{anchor}"


def test_example_pass_runs_under_the_pass_manager(empty_cache, monkeypatch):
    section = (ROOT / "docs/architecture.md").read_text().split("## Adding a pass")[1]
    module = types.ModuleType("e2vts.compiler.passes.weight_clipping")
    module.__package__ = "e2vts.compiler.passes"
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(re.search(r"```python\n(.+?)```", section, re.DOTALL)[1], vars(module))
    model = make_graph_model("recognizer")
    passes = [module.WeightClippingPass(max_deviations=2), LoweringPass("onnx")]
    result = PassManager(passes, make_context(model), "key", max_drop=5).run()
    expected_count = sum(
        (abs(layer.weights) > 2 * layer.weights.std()).sum() for layer in iter_layers(model.graph)
    )
    assert [row.step for row in result.steps] == ["source", "clip", "lower"]
    assert result.merge_reports()["clipped_weights"] == expected_count > 0


def test_options_page_matches_the_commands():
    generator = runpy.run_path(str(ROOT / "docs/generate_options.py"))
    assert generator["PAGE"].read_text() == generator["render_page"](), "run: python docs/generate_options.py"
