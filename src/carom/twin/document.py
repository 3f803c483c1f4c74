"""Model files as XML trees whose elements remember where they were written."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from carom.errors import InputError

MAX_XML_BYTES = 64 * 2**20
MAX_DEPTH = 400

# An attribute that no file can hold, since its name is not valid XML.
ORIGIN = "<origin>"

_IGNORED = re.compile(r"<!--.*?-->|<\?.*?\?>", re.DOTALL)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")


def read_bytes(path: Path, limit: int) -> bytes:
    """The contents of a regular file of at most `limit` bytes."""
    try:
        if path.is_dir():
            raise InputError(f"{path}: is a folder. Name the MJCF or URDF file inside it.")
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(f"{path}: is not a regular file. Save the model to a file and name that.")
        if size > limit:
            raise InputError(
                f"{path}: is {size / 2**20:.0f} MiB, over the limit of {limit // 2**20} MiB. "
                "Simplify the model's meshes, and keep them in files of their own."
            )
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read: {error.strerror}. Check the path and its rights."
        ) from error


def read_tree(path: Path) -> Element:
    """The root element of an XML file."""
    data = read_bytes(path, MAX_XML_BYTES)
    if not data.strip():
        raise InputError(f"{path}: is empty. Give an MJCF or URDF model.")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        text = data.decode("utf-16", errors="replace")
    elif b"\0" in data:
        raise InputError(f"{path}: is a binary file, not XML. Give an MJCF or URDF model.")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("latin-1")
    return parse(text, path)


def parse(text: str, path: Path, *, numbered: bool = True) -> Element:
    """The root element of `text`, which stands for the file `path`, line for line if `numbered`."""
    # MuJoCo's parser forgives what expat refuses: "--" in a comment, a late declaration, a bare "&".
    # Escaping the last also leaves entities unexpanded, as MuJoCo does.
    text = _IGNORED.sub(lambda match: "\n" * match.group().count("\n"), text)
    text = _BARE_AMPERSAND.sub("&amp;", text)
    parser, builder = expat.ParserCreate(), TreeBuilder()
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        origin = f"{path}, line {parser.CurrentLineNumber}" if numbered else str(path)
        if depth > MAX_DEPTH:
            raise InputError(
                f"{origin}: elements nest deeper than the limit of {MAX_DEPTH}. Use fewer bodies."
            )
        builder.start(tag, {**attributes, ORIGIN: origin})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(
            f"{path}, line {error.lineno}: is not valid XML: {expat.ErrorString(error.code)}. "
            "Give a well-formed MJCF or URDF model."
        ) from None
    return builder.close()


def where(element: Element) -> str:
    """The file and line of an element, to start a message; empty for one that carom made."""
    return element.get(ORIGIN, "")


def render(element: Element, origins: list[str]) -> str:
    """XML with one line for each element, whose origin is appended to `origins`."""
    origins.append(where(element))
    attributes = "".join(f' {key}="{_escape(value)}"' for key, value in element.items() if key != ORIGIN)
    parts = [f"<{element.tag}{attributes}>{_escape((element.text or '').strip())}"]
    for child in element:
        parts.append(render(child, origins))
    return "\n".join(parts) + f"</{element.tag}>"


def _escape(text: str) -> str:
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ('"', "&quot;"), ("\n", "&#10;")):
        text = text.replace(character, entity)
    return text
