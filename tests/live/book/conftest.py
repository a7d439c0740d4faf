import io

import pandas as pd
import pytest

import hilotrack as ht


@pytest.fixture
def table():
    """Read a table that is written out in a test."""
    return lambda text: pd.read_csv(io.StringIO(text), skipinitialspace=True, dtype=str)


@pytest.fixture
def book(tmp_path, table):
    """Ann has a taxed account and an IRA, and Bob has a taxed account."""
    book = ht.Book(tmp_path / "clients.book")
    book.set_accounts(table("account,owner,tax\nJoint,Ann,us\nIRA,Ann,none\nBob,,us"))
    return book


@pytest.fixture
def add(book):
    """Add transactions, each a date, a type and its cells."""

    def add(*rows, account="Joint"):
        cells = [{"date": d, "account": account, "type": kind, **more} for d, kind, more in rows]
        return book.add(pd.DataFrame(cells))

    return add
