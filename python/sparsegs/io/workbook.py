"""One sheet of an .xlsx workbook as tab-separated text, so that one table reader serves both."""

import csv
import io
import warnings
import zipfile
import zlib
from typing import Any

from ..runtime.extras import import_extra
from .paths import PathLike

MAX_WORKBOOK_BYTES = 1 << 30


def sheet_as_text(path: PathLike, sheet: str | None, usual: str | None = None) -> bytes:
    """The named sheet, or else the only one that holds a table, or else the `usual` one.

    Line numbers are row numbers.
    """
    openpyxl = import_extra("openpyxl", "xlsx")
    try:
        with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
            if (
                sum(part.file_size for part in zipfile.ZipFile(file).infolist())
                > MAX_WORKBOOK_BYTES
            ):
                raise ValueError("the workbook expands to more than 1 GB; save the sheet as CSV")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return _rows_as_text(_choose_sheet(book.worksheets, sheet, usual))
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, TypeError, IndexError) as error:
        raise ValueError(f"not a readable .xlsx workbook ({error})") from None


def _choose_sheet(sheets: list[Any], name: str | None, usual: str | None) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs write wrong ones
    if name is not None:
        chosen = [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]
    else:
        chosen = [s for s in sheets if s.sheet_state == "visible" and _has_table(s)] or sheets[:1]
        chosen = [sheet for sheet in chosen if sheet.title.casefold() == usual] or chosen
    if len(chosen) != 1:
        titles = ", ".join(repr(sheet.title) for sheet in chosen or sheets)
        if usual and name is None:
            raise ValueError(f"several sheets hold tables ({titles}): rename one to {usual!r}")
        raise ValueError(f"choose one of the sheets {titles} with --sheet")
    return chosen[0]


def _has_table(sheet: Any) -> bool:
    rows = sheet.iter_rows(max_row=200, values_only=True)
    return sum(len(row) - row.count(None) > 1 for row in rows) > 1


def _rows_as_text(sheet: Any) -> bytes:
    rows = []
    for row in sheet.iter_rows():
        cells = [_cell_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        rows.append(cells)
    width = max(map(len, rows), default=0)
    if width * len(rows) > MAX_WORKBOOK_BYTES // 8:
        raise ValueError(
            f"the sheet spans {len(rows):,} rows and {width:,} columns; save it as CSV"
        )
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode()


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        value = int(value)
    if isinstance(value, int) and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))  # an identifier shown as 007
    return "" if value is None else " ".join(str(value).splitlines())
