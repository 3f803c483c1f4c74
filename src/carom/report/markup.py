"""HTML built so that text is escaped unless it is known to be markup."""

from collections.abc import Iterable, Sequence
from html import escape

_VOID = frozenset({"input", "link", "meta"})


class Html(str):
    """A string that is already markup. Any other string is text."""

    __slots__ = ()


def join(*parts: str) -> Html:
    """Markup and text, one after the other."""
    return Html("".join(part if isinstance(part, Html) else escape(part) for part in parts))


def tag(name: str, /, *children: str, **attributes: str | int | bool) -> Html:
    """An element. `class_` and `aria_label` become `class` and `aria-label`; False and "" are left out."""
    opening = name
    for keyword, value in attributes.items():
        key = keyword.rstrip("_").replace("_", "-")
        if value is True:
            opening += f" {key}"
        elif value is not False and value != "":
            opening += f' {key}="{escape(str(value))}"'
    if name in _VOID:
        return Html(f"<{opening}>")
    return Html(f"<{opening}>{join(*children)}</{name}>")


def section(id: str, title: str, lead: str, *children: str) -> Html:
    """A card with a heading and, if there is a `lead`, a sentence under it."""
    return tag("section", tag("h2", title), tag("p", lead, class_="lead") if lead else "", *children, id=id)


def heading(*children: str, class_: str = "") -> Html:
    """The heading of a table's column."""
    return tag("th", *children, scope="col", class_=class_)


def table(headings: Sequence[Html], rows: Iterable[Html], id: str = "") -> Html:
    """A table that scrolls sideways by itself where the page is too narrow for it."""
    head = tag("thead", tag("tr", *headings))
    return tag("div", tag("table", head, tag("tbody", *rows), id=id), class_="scroll")
