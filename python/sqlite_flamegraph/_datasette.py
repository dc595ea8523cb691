"""A Datasette plugin that shows a cell holding a flame graph as a picture."""

from __future__ import annotations

from datasette import hookimpl
from markupsafe import Markup

from ._pictures import image_tag

_PICTURE_START = '<svg xmlns="http://www.w3.org/2000/svg" class="flamegraph"'


def _render_cell(value: object) -> Markup | None:
    # An image and not a frame: a visitor's query can put any script into such a text.
    if isinstance(value, str) and value.startswith(_PICTURE_START):
        return Markup(image_tag(value))
    return None


render_cell = hookimpl(_render_cell)
