import pytest

import hilotrack as ht
from hilotrack.core.input_size import LIMITS


def test_an_oversized_folder_is_refused_at_its_first_file(tmp_path, monkeypatch, small):
    for ticker in ("A", "B"):
        small.index.to_csv(tmp_path / f"{ticker}.csv")
    (tmp_path / "C.csv").write_text("date,close\nsoon,much\n")  # reading it gives another error
    monkeypatch.setitem(LIMITS, "stocks times dates", 2 * len(small.dates))
    with pytest.raises(ht.InputError, match="The folder is too large"):
        ht.load(tmp_path, small.index)
