from hilotrack.accounts.days import UNDATED
from hilotrack.accounts.ledger import Ledger, OwnerTax
from hilotrack.accounts.lots import NamedLot, lots_text, named_lots
from hilotrack.accounts.transactions import Transaction, trade


def lots_after(*transactions):
    lots = Ledger(OwnerTax(), transactions).balance("").open_lots()
    return [(lot.acquired, round(lot.shares, 9), round(lot.cost, 9)) for lot in lots]


def bought(day, shares, value, fee=0.0, lots=""):
    return trade(day, "", "A", shares, value, fee, lots)


def split(day, ratio):
    return Transaction(day, "", "split", "A", ratio=ratio)


def test_the_oldest_lot_goes_first_and_lots_follow_a_split():
    trades = bought(0, 10, 1000, 2), bought(1, 10, 3000), split(2, 2), bought(2, -25, 2500)
    assert lots_after(*trades, split(30, 2)) == [(1, 30, 2250)]


def test_a_sale_past_zero_opens_a_short_lot():
    assert lots_after(bought(0, 10, 1000), bought(1, -15, 3000)) == [(1, -5, -1000)]
    assert lots_after(bought(0, -10, 1000), bought(1, 15, 3000)) == [(1, 5, 1000)]


def test_what_is_unknown_stays_unknown():
    ((acquired, shares, cost),) = lots_after(
        Transaction(0, "", "transfer_in", "A", 8), bought(0, -3, 300)
    )
    assert (acquired, shares) == (UNDATED, 5) and cost != cost


def test_an_order_filled_in_parts_takes_the_lots_that_it_names():
    held = bought(0, 10, 1000), bought(5, 10, 2000), bought(5, 10, 3000), bought(9, 10, 2500)
    named = [NamedLot(10, 5, 300), NamedLot(4, 9, 250)]
    text = lots_text(named)
    assert named_lots(text) == named
    whole = lots_after(*held, bought(20, -14, 1400, lots=text))
    assert whole == [(0, 10, 1000), (5, 10, 2000), (9, 6, 1500)]
    parts = (bought(20 + n, -shares, 100 * shares, lots=text) for n, shares in enumerate([3, 8, 3]))
    assert lots_after(*held, *parts) == whole
