"""One self-contained HTML page, made of sections of text, tables and pictures."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Picture:
    content: bytes
    media_type: str
    caption: str

    @property
    def address(self) -> str:
        return f"data:{self.media_type};base64,{b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Gallery:
    pictures: Sequence[Picture]


type Block = str | Table | Picture | Gallery


def render_page(title: str, sections: Mapping[str, Sequence[Block]]) -> bytes:
    """Each section is its heading and its blocks. All text is escaped."""
    source = files(__package__).joinpath("page.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page: str = template.render(title=title, sections=sections)
    return page.encode(errors="replace")
