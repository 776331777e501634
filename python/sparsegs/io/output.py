"""Writing results: never over an input, never half-written, never as a spreadsheet formula."""

import gzip
import math
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ..runtime.extras import import_extra
from .paths import PathLike, companions

if TYPE_CHECKING:
    import pandas as pd

_BUFFER_BYTES = 1 << 20
_BLOCK_ROWS = 1 << 15
# A lone sign and a signed number are harmless; anything else that starts so may be evaluated.
_FORMULA = re.compile(r"(?![+-]?\d*\.?\d*\Z)\s*[=+\-@]|[\t\r]")


@contextmanager
def atomic_write(path: PathLike, private: bool = False) -> Iterator[BinaryIO]:
    """Yields a binary file that takes the place of ``path`` only once the block has succeeded.

    A replaced file's permissions are kept. A ``private`` file is open to its owner alone.
    """
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a terminal
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    kept = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    mode = 0o600 if private or kept is not None else 0o666
    try:
        with open(draft, "xb", _BUFFER_BYTES, opener=partial(os.open, mode=mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if kept is not None:
            draft.chmod(kept & 0o600 if private else kept)
        os.replace(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft), draft):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def refuse_overwrite(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Raises ValueError if an output is an input, or a file that is read along with one."""
    sources = [file for path in inputs for file in companions(path) if file.is_file()]
    for output in outputs:
        for source in sources:
            if os.path.exists(output) and os.path.samefile(output, source):
                raise ValueError(
                    f"{output} would overwrite the input {source}; choose another name"
                )


def write_table(frame: "pd.DataFrame", path: PathLike) -> None:
    """Writes CSV, or .tsv or .xlsx if the name says so. An index is written if it has a name.

    In CSV and TSV, text that a spreadsheet would evaluate gets a leading apostrophe.
    """
    frame = frame.reset_index(drop=not any(frame.index.names))
    suffix = Path(path).suffix.lower()
    with atomic_write(path) as file:
        if suffix == ".xlsx":
            _write_workbook(frame, file)
            return
        frame, separator = frame.rename(columns=_as_text), "\t" if suffix == ".tsv" else ","
        with gzip.GzipFile("", "wb", 6, file) if suffix == ".gz" else nullcontext(file) as stream:
            for start in range(0, max(len(frame), 1), _BLOCK_ROWS):
                rows = _formatted(frame[start : start + _BLOCK_ROWS].copy())
                text = rows.to_csv(sep=separator, index=False, header=not start, na_rep="NA")
                stream.write(text.encode())


def _formatted(frame: "pd.DataFrame") -> "pd.DataFrame":
    """The frame with formulas escaped, and floats as text, which pandas writes much faster."""
    import pandas as pd

    for j, dtype in enumerate(frame.dtypes):
        column = frame.iloc[:, j]
        if dtype.kind == "f":
            numbers = column.to_numpy(float, na_value=math.nan).tolist()
            texts = ["NA" if math.isnan(number) else f"{number:.10g}" for number in numbers]
            frame.isetitem(j, pd.Series(texts, dtype=object).array)
        elif dtype.kind not in "biu" and any(_as_text(c) is not c for c in column.unique()):
            frame.isetitem(j, column.map(_as_text).array)
    return frame


def unescape(text: str) -> str:
    """Removes the apostrophe that `write_table` puts before a formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def unescaped(texts: list[str]) -> list[str]:
    """`unescape` for each text, at little cost where none needs it."""
    return list(map(unescape, texts)) if "'" in "".join(texts) else texts


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_workbook(frame: "pd.DataFrame", file: BinaryIO) -> None:
    import pandas as pd

    import_extra("openpyxl", "xlsx")
    with pd.ExcelWriter(file, engine="openpyxl") as writer:
        frame.to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if cell.data_type in ("f", "e"):
                    cell.data_type = "s"
