"""Tables of accounts and of flows, as people type them."""

from datetime import date

import pandas as pd
import pytest

import hilotrack as ht
from hilotrack.importers import ReadOptions
from hilotrack.importers.account_tables import CLOSE, read_accounts, read_flows

SETTINGS = ["cash", "withdraw", "max_weight", "mode", "holdings_date"]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_text(text)
        return tmp_path / "table.csv"

    return save


def accounts(source):
    return read_accounts(source, SETTINGS, ["mode"], ReadOptions())


@pytest.mark.parametrize(
    "text",
    [
        "account,cash,withdraw,max_weight\n007,1200.5,,0.1\nB,0,300,\n",
        'Account No.,Cash ($),Withdrawal,Max Weight,# Phone\n007,"$1,200.50",-,10%,1\nB,0,300,,2\n',
        "Run of,June\n\nCash;Konto;Withdraw;Max weight (%)\n1.200,50;007;;10\n\n0;B;300;\n",
        ",account,cash,withdraw,max_weight\n0,007,1200.5,,.1\n1,B,0,300\n,Total,1200.5\nOn: 1",
    ],
)
def test_accounts_read_alike(saved, text):
    assert accounts(saved(text)) == [
        {"account": "007", "cash": 1200.5, "max_weight": 0.1},
        {"account": "B", "cash": 0, "withdraw": 300},
    ]


def test_a_workbook_of_accounts_keeps_its_numbers_and_dates(tmp_path):
    row = {"account": 12, "cash": 1.234, "holdings_date": date(2024, 3, 4)}
    pd.DataFrame([row]).to_excel(tmp_path / "a.xlsx", index=False)
    assert accounts(tmp_path / "a.xlsx") == [row | {"account": "12"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("account,cash,max_wieght\nA,1,0.1", "Did you mean 'max_weight'"),
        ("account,cash,withdraw,withdrawal\nA,1,2,3", "two columns for withdraw"),
        ("cash,withdraw\n5,1", "no column named 'account'"),
        ("account,cash\n", "no accounts"),
    ],
)
def test_doubtful_accounts_are_refused(saved, text, message):
    with pytest.raises(ht.InputError, match=message):
        accounts(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "date,amount\n2024-01-31,1000\n2024-01-31,500\n2024-02-29,-200\n2024-03-28,all",
        'Date,Amount,Memo\n3/28/2024,ALL,\n2/29/2024,($200.00),car\n1/31/2024,"1,500",\nTotal,1300,',
        "date,deposit,withdrawal\n2024-01-31,1500,\n2024-02-29,,200\n2024-03-28,,all",
        "date,type,amount\n2024-01-31,Deposit,1500\n2024-02-29,Withdrawal,200\n2024-03-28,out,all",
        "2024-01-31,1500\n2024-02-29,-200\n2024-03-28,all",
    ],
)
def test_flows_read_alike(saved, text):
    flows = read_flows(saved(text))
    assert flows.tolist() == [1500, -200, CLOSE] and flows.index.month.tolist() == [1, 2, 3]
    assert read_flows(flows).equals(flows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,amount,type\n2024-01-31,5,Dividend", "only deposits and withdrawals"),
        ("date,amount,account\n2024-01-31,5,A\n2024-02-01,5,B", "more than one account"),
        ("date,amount\n2024-01-31,all\n2024-02-01,5", "has later rows"),
        ("date,amount\n2024-01-31,5%", "not an amount"),
        ("date,amount\n2024-01-31,\n2024-02-01,5", "no amount"),
        ("date,amount\n2024-01-31,5\n,6", "not a date"),
        ("date,amount,fee\n2024-01-31,5,1", "Unknown column 'fee'"),
    ],
)
def test_doubtful_flows_are_refused(saved, text, message):
    with pytest.raises(ht.InputError, match=message):
        read_flows(saved(text))
