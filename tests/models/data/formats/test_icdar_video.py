from support.images import render_text_image
from support.videos import write_video

from e2vts.models.data.dataset import read_dataset
from e2vts.runtime.geometry.quads import make_axis_aligned_quad

BOX = make_axis_aligned_quad(10, 20, 110, 50)


def test_video_labels_become_scenes(tmp_path):
    write_video(tmp_path / "clip.mp4", [render_text_image()] * 6)
    points = "".join(f'<Point x="{x:g}" y="{y:g}"/>' for x, y in BOX)
    words = f'<object ID="1" Transcription="A&amp;B" Quality="HIGH">{points}</object>'
    words += f'<object ID="2" Transcription="dim" Quality="LOW">{points}</object>'
    xml = f'\ufeff<?xml version="1.0"?>\r\n<Frames><frame ID="1"/><frame ID="6">{words}</frame></Frames>'
    (tmp_path / "clip_GT.xml").write_bytes(xml.encode())
    assert [scene.texts for scene in read_dataset([tmp_path]).convert_clips_to_scenes().scenes] == [
        [],
        ["A&B", "###"],
    ]
