"""Holdings and sales whose tax could only be guessed."""

from collections.abc import Collection, Sequence
from math import isnan

from hilotrack.accounts.balance import Balance
from hilotrack.accounts.days import UNDATED, as_date
from hilotrack.accounts.lots import Lot
from hilotrack.accounts.transactions import Transaction
from hilotrack.core.errors import InputError, listed

_BY_LOT = "Give the broker's export by lot, or columns ticker, acquired, shares and cost."
_DATE_ORDER = "If a date such as 03/04/2024 can be read both ways, write it as 2024-03-04."


def check_lots(lots: Sequence[Lot], today: int, never_sold: Collection[str]) -> None:
    """Refuse the lots of a taxed account. One that is `never_sold` may lack its cost and date."""

    def refuse(faulty: list[Lot], fault: str, remedy: str) -> None:
        if faulty:
            tickers = listed(dict.fromkeys(lot.ticker for lot in faulty))
            raise InputError(f"The holdings have {fault} {tickers}. {remedy}")

    sellable = [lot for lot in lots if lot.ticker not in never_sold]
    shorts = [lot for lot in lots if lot.shares < 0]
    refuse(shorts, "a short position in", "Tax covers only long positions.")
    costless = [lot for lot in lots if lot.cost < 0] + [lot for lot in sellable if isnan(lot.cost)]
    refuse(costless, "no cost, or a negative one, for", _BY_LOT)
    undated = [lot for lot in sellable if lot.acquired == UNDATED]
    refuse(undated, "no date of purchase for", f"{_BY_LOT} {_DATE_ORDER}")
    later = [lot for lot in lots if lot.bought > today]
    remedy = "Correct its date, or give a later date for the run."
    refuse(later, f"a purchase after {as_date(today)} of", remedy)


def refuse_untaxable(balance: Balance, trades: Sequence[Transaction]) -> None:
    """Refuse a day's trades, once they are posted, if one sold short or sold an unknown lot."""
    for each in trades:
        lots = balance.lots.get(each.ticker)
        if lots and lots[0].shares < 0:
            raise InputError(
                f"On {as_date(each.date)}, {each.ticker} is sold short, which tax does not cover. "
                "Use long-only weights, or leave out tax."
            )
    for sale in reversed(balance.sales):
        if sale.date < trades[0].date:
            break
        if isnan(sale.gain) or sale.acquired == UNDATED:
            raise InputError(
                f"On {as_date(sale.date)}, {sale.ticker} is sold, but the holdings have no cost or "
                "no date of purchase for it. Add them."
            )
