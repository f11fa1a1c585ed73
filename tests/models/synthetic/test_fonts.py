import fontpkg

from e2vts.models.synthetic import fonts
from e2vts.models.synthetic.rng import RandomGenerator


def sample_fonts(sampler, count):
    rng = RandomGenerator(0)
    return {sampler.sample_font(rng) for _ in range(count)}


def test_training_has_varied_fonts_on_a_system_without_any(monkeypatch):
    monkeypatch.setattr(fonts, "SYSTEM_FONT_DIRECTORIES", ())
    sampled_fonts = sample_fonts(fonts.FontSampler.for_training(), 60)
    assert len(sampled_fonts) > 30
    assert sampled_fonts.isdisjoint(fonts.load_held_out_fonts())


def test_variable_font_gives_several_weights_and_a_static_one_a_single_font():
    instances = sample_fonts(fonts.FontSampler([fontpkg.path("Montserrat")]), 40)
    stroke_widths = [font.stroke_width for font in instances]
    assert max(stroke_widths) > 1.5 * min(stroke_widths)
    assert len(sample_fonts(fonts.FontSampler([fontpkg.path("Anton")]), 40)) == 1


def test_damaged_font_file_is_never_sampled(tmp_path):
    (tmp_path / "damaged.ttf").write_bytes(b"not a font")
    assert sample_fonts(fonts.FontSampler.for_training([tmp_path]), 3) <= set(fonts.load_held_out_fonts())
