import pandas as pd
import pytest

from hilotrack import InputError
from hilotrack.importers.lists.mandates import read_costs, read_names, read_traits

KNOWN = ("AAPL", "MO", "XOM", "Energy")


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "file.csv").write_text(text, encoding="utf-8")
        return path

    return save


def test_a_percentage_is_not_taken_for_basis_points(saved):
    with pytest.raises(InputError, match=r"'0\.1%' under cost_bps"):
        read_costs(saved("ticker,cost_bps\nAAPL,5\nMO,0.1%\n"))
    costs = read_costs(saved("ticker,spread,Cost (bps)\nAAPL,0.1%,5\nMO,0.2%,10\n"))
    assert costs.to_dict() == {"AAPL": 5, "MO": 10}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ticker,excluded\nMO,yes\nAAPL,no\n", "'excluded' say which rows"),
        ("ticker,name,tobacco\nMO,Altria,1\nAAPL,Apple,0\n", "'tobacco' say which rows"),
        ("ticker,sector\nMO,Staples\n,Energy\n", "Energy without a ticker"),
    ],
)
def test_what_would_change_a_list_is_not_passed_over(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_names(saved(text))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("ticker,member\nMO,yes\nAAPL,no\n", {"MO"}),
        ("ticker,excluded,note\nMO,yes,\nXOM,yes,\n", {"MO", "XOM"}),
        ("ticker,sector\nMO,Staples\nEnergy,\n", {"MO", "Energy"}),
        ("date,MO,AAPL\n2024-01-31,1,0\n2024-12-31,0,1\n", {"MO"}),
    ],
)
def test_a_list_has_the_names_that_it_marks(saved, text, names):
    assert read_names(saved(text)).on(pd.Timestamp("2024-06-28"), KNOWN) == names


@pytest.mark.parametrize("title", ["year", "Fiscal Year", "fyear", "Quarter"])
def test_a_period_is_not_taken_for_a_trait(tmp_path, title):
    (path := tmp_path / "carbon.csv").write_text(f"ticker,{title},carbon\nA,2022,50\nB,2022,70\n")
    with pytest.raises(InputError, match="when its values became known"):
        read_traits(path)
