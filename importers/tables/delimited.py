"""Delimited text, plain or compressed, as a few first rows and then a stream of columns."""

import bz2
import csv
import gzip
import io
import lzma
import math
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from hilotrack.core.errors import InputError
from hilotrack.core.input_size import LIMITS, check_size
from hilotrack.importers.tables.cells import columns_of, fitting

HEAD_ROWS = 60
_CHUNK = 2**23
_COUNTED = {".bz2": 2**26, ".xz": 2**28}  # bytes that unpack in a second or two
_LINE = "characters in one line"


def _unzip(file: IO[bytes]) -> IO[bytes]:
    path = file.name
    with zipfile.ZipFile(file) as archive:
        files = [f for f in archive.infolist() if not f.is_dir() and "__MACOSX" not in f.filename]
        if len(files) != 1:
            raise InputError(f"{path} holds {len(files)} files. Unpack it, and name the folder.")
        check_size(str(path), files[0].file_size, "bytes")
        return archive.open(files[0])


UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _unzip}


class Delimited:
    """A text file. `head` has its first rows, split at the separator that they show.

    `whole` says that these are all its rows.
    """

    def __init__(self, path: Path, encoding: str, rows_wanted: int = HEAD_ROWS) -> None:
        self.path, self.encoding = path, encoding
        with self._open() as (stream, _):
            lines = [self._line(stream).removeprefix("\ufeff")]
            size = 0
            while lines[-1] and len(lines) < rows_wanted and (size < _CHUNK or len(lines) < 6):
                lines.append(self._line(stream))
                size += len(lines[-1])
            self.whole = not lines[-1]
            self.separator = _separator(lines[:HEAD_ROWS])
            self.decimal = "." if self.separator == "," else None
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
            rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
            if self.whole and rows[-1][0] and len(lines) > 1:  # it has swallowed the final ""
                raise csv.Error("unexpected end of data")
        self.head = [row for row, _ in rows]
        self._lines_before = [0, *(line for _, line in rows)]

    def chunks(self, start: int, width: int, places: Sequence[int]) -> Iterator[list[pa.Array]]:
        """Yield the columns at `places`, from row `start` on, some megabytes at a time."""
        size = 0
        with self._open() as (stream, _):
            for _line in range(self._lines_before[start]):
                stream.readline()
            while text := stream.read(_CHUNK):
                text += self._line(stream, begun=len(text) - 1 - text.rfind("\n"))
                check_size(str(self.path), size := size + len(text), "bytes")
                yield self._split(text, width, places)

    def line_of(self, start: int, filled_before: int) -> int:
        """Return the line of a row, given how many with any content precede it from row `start`."""
        with self._open() as (stream, _):
            reader = csv.reader(stream, delimiter=self.separator)
            filled = (row for row in islice(reader, start, None) if any(map(str.strip, row)))
            next(islice(filled, filled_before, None), None)
            return reader.line_num

    def length(self, most: int) -> int:
        """Count the rows, far faster than they are parsed, until they are clearly under `most`.

        A file that is too long to count in seconds is judged by its first part.
        """
        size, ending = self.path.stat().st_size, self.path.suffix.lower()
        if self.whole or (size < most and ending not in UNPACKERS):
            return len(self.head)
        rows = seen = taken = 0
        all_rows = all_bytes = math.inf
        with self._open() as (stream, file):
            while rows <= most and (data := bytes(stream.buffer.read(2**13))):
                if file.tell() > taken:  # an unpacker reads ahead, so judge by what it took before
                    if taken > 2**12:
                        all_rows, all_bytes = rows * size / taken, seen * size / taken
                    taken = file.tell()
                rows, seen = rows + (data.count(b"\n") or data.count(b"\r")), seen + len(data)
                if seen > _COUNTED.get(ending, 2**30) and all_rows < math.inf:
                    check_size(str(self.path), int(all_bytes), "bytes")
                    return int(all_rows)
                if taken > 2**20 and max(all_rows / most, all_bytes / LIMITS["bytes"]) < 0.5:
                    break
                check_size(str(self.path), seen, "bytes")
        return rows

    def _split(self, text: str, width: int, places: Sequence[int]) -> list[pa.Array]:
        names = [str(place) for place in range(width)]
        wanted = [names[place] for place in places]
        try:
            if '"' in text and text.count('"') % 2:  # Arrow would let the quote swallow the rest
                return self._split_ragged(text, width, places)
            table = pyarrow.csv.read_csv(
                pa.BufferReader(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, block_size=2**27, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()),
                    include_columns=wanted,
                    null_values=["", "null"],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return self._split_ragged(text, width, places)
        return [cells.combine_chunks() for cells in table.columns]

    def _split_ragged(self, text: str, width: int, places: Sequence[int]) -> list[pa.Array]:
        """Take rows of any length: notes, and rows whose last, empty cells were left off."""
        lines = (line.rstrip(" \n") + "\n" for line in io.StringIO(text))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        rows = fitting(str(self.path), reader, width)
        return [cells.cast(pa.string()) for cells in columns_of(rows, places)]

    def _line(self, stream: IO[str], begun: int = 0) -> str:
        line = stream.readline(LIMITS[_LINE] + 1)
        check_size(str(self.path), begun + len(line), _LINE)
        return line

    @contextmanager
    def _open(self) -> Iterator[tuple[io.TextIOWrapper, IO[bytes]]]:
        """Give the text, and the file that it is unpacked from."""
        unpack = UNPACKERS.get(self.path.suffix.lower(), lambda file: file)
        try:
            with (
                self.path.open("rb") as file,
                io.TextIOWrapper(unpack(file), self.encoding) as text,
            ):
                yield text, file
        except UnicodeError:
            raise InputError(
                f"{self.path} is not {self.encoding} text. Give its encoding, such as "
                "--encoding gbk, cp1252 or utf-16."
            ) from None
        except csv.Error as error:
            raise InputError(
                f"{self.path} is not a readable table ({error}). Is a quote left open?"
            ) from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path} cannot be read: {error}") from None


def _separator(lines: Sequence[str]) -> str:
    """Choose the mark that splits most lines alike.

    Commas yield, as they occur in numbers too, unless they make several times as many cells.
    """
    widths, counts = {}, {}
    for mark in "\t;|,":
        rows = csv.reader((line for line in lines if mark in line), delimiter=mark)
        usual = Counter(len(row) for row in rows if len(row) > 1).most_common(1)
        widths[mark], counts[mark] = usual[0] if usual else (0, 0)
    marks = [mark for mark in counts if counts[mark] > 0.6 * max(counts.values())]
    return next((m for m in marks if "," not in marks or 3 * widths[m] > widths[","]), ",")
