"""Whether a workbook shows a number as a percentage. It stores 5.3% as 0.053."""

import math
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from hilotrack.core.arrays import Floats
from hilotrack.core.errors import InputError
from hilotrack.importers.tables.names import in_percent
from hilotrack.importers.tables.sheets import Sheet

_BUILT_IN = {"9", "10"}  # the number formats 0% and 0.00%
_LITERAL = re.compile(r'"[^"]*"|\\.')


def shown_as_percent(sheet: Sheet, title: str, values: Floats) -> bool:
    """Tell whether a workbook shows a column's numbers as percentages, and so holds fractions."""
    if sheet.workbook is None or not 0 < np.nanmax(np.abs(values), initial=0) <= 1:
        return False
    largest = values[np.nanargmax(np.abs(values))]
    try:
        return _has_percent_cell(sheet.workbook, largest)
    except (zipfile.BadZipFile, KeyError, ElementTree.ParseError):  # it is no .xlsx file
        if not in_percent(title):
            return False
        raise InputError(
            f"{sheet.name} does not show whether {largest:g} under {title!r} is {largest:g}% or "
            f"{100 * largest:g}%. Save it as .xlsx or as CSV."
        ) from None


def _has_percent_cell(path: Path, number: float) -> bool:
    with zipfile.ZipFile(path) as book:
        styles = _percent_styles(ElementTree.fromstring(book.read("xl/styles.xml")))
        for name in book.namelist():
            if styles and re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                for _, cell in ElementTree.iterparse(book.open(name)):
                    if cell.get("s") in styles and _holds(cell, number):
                        return True
                    if cell.tag.endswith("}row"):
                        cell.clear()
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
