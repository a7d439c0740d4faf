"""Whether a workbook shows a number as a percentage. It stores 5.3% as 0.053."""

import math
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

_BUILT_IN = {"9", "10"}  # the number formats 0% and 0.00%
_LITERAL = re.compile(r'"[^"]*"|\\.')


def shown_as_percent(path: Path, number: float) -> bool | None:
    """Tell whether a cell that holds `number` has a percent format. None if it is no .xlsx file."""
    try:
        with zipfile.ZipFile(path) as book:
            styles = _percent_styles(ElementTree.fromstring(book.read("xl/styles.xml")))
            for name in book.namelist():
                if styles and re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                    for _, cell in ElementTree.iterparse(book.open(name)):
                        if cell.get("s") in styles and _holds(cell, number):
                            return True
                        if cell.tag.endswith("}row"):
                            cell.clear()
    except (zipfile.BadZipFile, KeyError, ElementTree.ParseError):
        return None
    return False


def _percent_styles(styles: ElementTree.Element) -> set[str]:
    formats = _BUILT_IN | {
        each.get("numFmtId")
        for each in styles.iterfind("{*}numFmts/*")
        if "%" in _LITERAL.sub("", each.get("formatCode", ""))
    }
    cells = enumerate(styles.iterfind("{*}cellXfs/*"))
    return {str(place) for place, style in cells if style.get("numFmtId") in formats}


def _holds(cell: ElementTree.Element, number: float) -> bool:
    text = cell.findtext("{*}v") if cell.get("t", "n") == "n" else None
    return bool(text) and math.isclose(float(text or 0), number)
