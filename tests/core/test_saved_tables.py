import csv
import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hilotrack.core.text import as_text, csv_bytes


@given(st.lists(st.tuples(st.floats(), st.integers(-(2**62), 2**62), st.text('a,"\r\n= é'))))
def test_the_standard_reader_gets_back_every_cell(rows):
    numbers, counts, texts = zip(*rows, strict=True) if rows else ((), (), ())
    table = {
        "x": np.array(numbers, float),
        "n": np.array(counts, int),
        "t": np.array(texts, object),
    }
    header, *read = csv.reader(io.StringIO(csv_bytes(table).decode(), newline=""))
    assert header == ["x", "n", "t"]
    assert [row[0] or "nan" for row in read] == list(map(repr, numbers))
    assert [(int(n), text) for _, n, text in read] == [(n, as_text(text)) for _, n, text in rows]


def test_an_empty_cell_of_a_single_column_is_still_a_row():
    assert csv_bytes({"x": np.array([np.nan, 1.5])}) == b'x\n""\n1.5\n'
