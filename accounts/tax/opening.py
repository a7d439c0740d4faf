"""What a taxable account starts from: its lots, and the owner's recent trades."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import pandas as pd

from hilotrack.accounts.lots import Lot, as_dates, day_numbers
from hilotrack.accounts.tax.settings import TaxSettings
from hilotrack.accounts.tax.trades import read_trades
from hilotrack.accounts.tax.washes import DUST, Purchase, Sale, WashSales
from hilotrack.core.errors import InputError, listed
from hilotrack.core.events import Event
from hilotrack.market.history import History
from hilotrack.market.reading.names import key
from hilotrack.market.reading.options import ReadOptions
from hilotrack.market.reading.tickers import match_tickers


def check_lots(lots: pd.DataFrame, start: int, never_sold: Collection[str]) -> None:
    """Refuse holdings whose tax could only be guessed."""
    first = as_dates([start])[0]
    export = "Give the broker's export by lot, or columns ticker, acquired, shares and cost."
    order = "If a date such as 03/04/2024 can be read both ways, write it as 2024-03-04."
    may_be_sold = ~lots["ticker"].isin(never_sold)
    no_cost = (lots["cost"] < 0) | (lots["cost"].isna() & may_be_sold)
    for faulty, fault, remedy in (
        (lots["shares"] < 0, "a short position in", "Tax covers only long positions."),
        (no_cost, "no cost, or a negative one, for", export),
        (lots["acquired"].isna() & may_be_sold, "no date of purchase for", f"{export} {order}"),
        (
            pd.to_datetime(lots["acquired"]).dt.normalize() > first,
            f"a purchase after {first.astype('M8[D]')} of",
            "Correct its date, or give a later date for the run.",
        ),
    ):
        if faulty.any():
            tickers = listed(lots["ticker"][faulty].unique())
            raise InputError(f"The holdings have {fault} {tickers}. {remedy}")


def matched_groups(settings: TaxSettings, history: History) -> list[list[str]]:
    """Spell the groups of identical stocks as the prices do. Some may be held only elsewhere."""
    classes = settings.tax_rules.share_classes
    known = match_tickers([ticker for group in classes for ticker in group], history.places)
    groups = [[known.get(t, t) for t in group] for group in classes if known.keys() & group]
    for group in settings.same_stock:
        if not (matches := match_tickers(group, history.places)):
            raise InputError(f"same_stock names {listed(group)}, but the prices have none of them.")
        groups.append([matches.get(ticker, ticker) for ticker in group])
    return groups


def enter_recent_trades(
    washes: WashSales,
    settings: TaxSettings,
    history: History,
    held: Mapping[str, list[Lot]],
    account: str,
    start: int,
    options: ReadOptions,
) -> list[Sale]:
    """Tell `washes` of the losses, which are returned, and of purchases that are not `held`."""
    if not settings.trade_sources:
        return []
    table = read_trades(settings.trade_sources, options)
    table = table.assign(date=day_numbers(table["date"]), acquired=day_numbers(table["acquired"]))
    table = table[table["date"] >= start - washes.days]
    known = {*history.places, *(t for ticker in history.places for t in washes.group(ticker))}
    # Each broker has its own spelling, so two names may well stand for one stock.
    matches = match_tickers(table["ticker"], known, lambda *_: False)
    if strangers := sorted(set(table["ticker"]) - matches.keys()):
        detail = f"Recent trades in {listed(strangers)} match no ticker, so they wash nothing."
        washes.events.append(Event(pd.Timestamp(as_dates([start])[0]), "", "other trades", detail))
    losses, purchases = [], defaultdict(list)
    for row in table.itertuples():
        ticker = matches.get(row.ticker, row.ticker)
        if row.side == "buy":
            purchases[ticker, row.date].append(Purchase(row.date, ticker, row.shares, row.account))
        elif not row.gain >= 0:
            sale = Sale(row.date, ticker, row.acquired, row.shares, row.gain, False, row.account)
            losses.append(sale)
            washes.losses[washes.group(ticker)[0]].append(sale)
    for (ticker, date), bought in purchases.items():
        shares = sum(lot.shares for lot in held.get(ticker, ()) if lot.bought == date)
        shares *= washes.unit(ticker, date) / washes.unit(ticker, start)
        ours = [p for p in bought if not (account and p.account) or key(p.account) == key(account)]
        # Fewer shares than are held from that day cannot be this account's purchase.
        if sum(purchase.shares for purchase in ours) >= shares * (1 - 1e-6):
            for purchase in ours:
                left = purchase.shares - shares
                purchase.shares, shares = left * (left > DUST * shares + 1e-6), max(-left, 0)
        washes.elsewhere[washes.group(ticker)[0]] += bought
    return losses
