"""Self-contained HTML pages."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import jinja2
import numpy as np

from e2vts.runtime.imaging.transforms import downscale_image

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_IMAGE_WIDTH = 640  # Pixels: over half of the page's width.
_JPEG_QUALITY = 80  # Of 100.


def encode_image_uri(image: np.ndarray) -> str:
    """Return a BGR `image` (H, W, 3) as a JPEG data URI, at most 640 pixels wide."""
    image = downscale_image(image, _MAX_IMAGE_WIDTH / image.shape[1])
    _, content = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return "data:image/jpeg;base64," + base64.b64encode(content.tobytes()).decode()


def encode_figure_uri(figure: Figure) -> str:
    """Return `figure` as an SVG data URI."""
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def render_page(template: str, **values: Any) -> bytes:
    """Render a file in `templates/` to UTF-8, with HTML escaping of `values`."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template(template).render(**values).encode(errors="replace")
