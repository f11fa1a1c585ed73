"""Progress bars for the loops of a build. They appear only if standard error is a terminal."""

from collections.abc import Iterable

from tqdm import tqdm

_BAR_FORMAT = "  {desc}: {percentage:3.0f}%|{bar}| {remaining} left"


def create_progress_bar(description: str, total: int) -> tqdm:
    """Return a bar for `total` calls of its `update`, which disappears when it is closed."""
    return tqdm(desc=description, total=total, bar_format=_BAR_FORMAT, leave=False, disable=None)


def track_progress[Item](items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Yield `items` under a bar with the time left. `total` is their number, if they have no length."""
    return tqdm(items, description, total, bar_format=_BAR_FORMAT, leave=False, disable=None)
