"""Excel workbooks."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from malsift.data.limits import MAX_WORKBOOK_BYTES
from malsift.data.readers.layout import find_layout
from malsift.data.table import TableStream
from malsift.runtime.errors import MalsiftError, listing

_HEAD_ROWS = 50


def is_workbook(path: Path, magic: bytes) -> bool:
    if magic != b"PK\x03\x04":
        return False
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return False
        if sum(item.file_size for item in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise MalsiftError(f"{path} expands to more than {MAX_WORKBOOK_BYTES >> 30} GB; save it as CSV")
    return True


def open_workbook(path: Path) -> TableStream:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        heads = [
            book.load_sheet(name, header_row=None, skip_rows=0, n_rows=_HEAD_ROWS, dtypes="string")
            for name in book.sheet_names
        ]
        head = _pick_sheet(heads, path)
        columns = [column.to_pylist() for column in head.to_arrow().columns]
        layout = find_layout([[cell or "" for cell in row] for row in zip(*columns, strict=True)], str(path))
        # Read again with types: as text, fastexcel rounds numbers to nine decimals.
        body = book.load_sheet(
            head.name, header_row=None, skip_rows=layout.first_row, schema_sample_rows=None
        ).to_arrow()
    except fastexcel.FastExcelError as error:
        raise MalsiftError(f"cannot read the workbook {path}: {str(error)[:300]}") from error

    def batches(places: list[int]) -> Iterator[Any]:
        if body.num_rows:
            yield [body.column(place) for place in places], body.num_rows, None

    return TableStream(str(path), layout.names, batches, layout.has_header, ".")


def _pick_sheet(sheets: list[Any], path: Path) -> Any:
    """The largest sheet, unless another could be the data just as well."""
    largest = max(sheets, key=lambda sheet: sheet.width * sheet.total_height)
    rivals = [s.name for s in sheets if 2 * s.width > largest.width and 10 * s.total_height > largest.total_height]
    if len(rivals) > 1:
        raise MalsiftError(f"{path} has tables on the sheets {listing(rivals)}; save the one to use as its own file")
    return largest
