"""An owner's tax settings as transactions: reported trades, and the amounts of a year."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from math import isnan
from typing import Any, NamedTuple

from hilotrack.accounts.days import LAST_DAY, UNDATED, as_date, day_numbers, new_year
from hilotrack.accounts.ledger import OwnerTax
from hilotrack.accounts.tax.settings import YEAR_AMOUNTS, TaxSettings
from hilotrack.accounts.transactions import Transaction
from hilotrack.core.assets import BOND, CASH, DERIVATIVE
from hilotrack.core.currencies import may_be_same
from hilotrack.core.errors import InputError, listed
from hilotrack.core.names import reduced
from hilotrack.core.tickers import looks_like_ticker, match_tickers
from hilotrack.market.loading import Source, importers

_RETIREMENT = re.compile(r"(?i)(?<![a-z])(ira|roth|40[13] ?\(?[kb])(?![a-z])")
SAME_SHARES = 1e-4

TradeKey = tuple[str, str, bool, int]
"""An account, a ticker, whether it is a purchase, and a date."""
_LONGEST_WASH = 31


class Concern(NamedTuple):
    """Which reported trades could change the orders. A faulty row stops a run only if it could."""

    washes_since: int = UNDATED
    gains_since: int = LAST_DAY
    also_watched: Collection[str] = ()
    """Tickers without prices that may wash a priced one."""
    strangers: Callable[[str], bool] = lambda _: False
    """Tells an account that is known to be another owner's."""

    def includes(self, row: Any, is_priced: bool) -> bool:
        """Tell whether a row of `read_trades` matters."""
        if self.strangers(row.account):
            return False
        date = LAST_DAY if row.date == UNDATED else row.date
        may_wash = is_priced or row.ticker.upper() in self.also_watched
        return (may_wash and date >= self.washes_since) or date > self.gains_since


_EVERYTHING = Concern()


def is_retirement(account: str) -> bool:
    """Tell whether an account's name says that it is not taxed."""
    return bool(_RETIREMENT.search(account))


def owner_tax(accounts: Mapping[str, TaxSettings], tickers: Collection[str] = ()) -> OwnerTax:
    """Combine the settings of an owner's accounts. Stocks are spelled as `tickers` are."""
    taxed = {name: settings for name, settings in accounts.items() if settings.tax is not None}
    if not taxed:
        return OwnerTax()
    rules = next(iter(taxed.values())).tax_rules
    known = match_tickers([ticker for group in rules.share_classes for ticker in group], tickers)
    groups = [[known.get(ticker, ticker) for ticker in group] for group in rules.share_classes]
    for group in dict.fromkeys(g for settings in taxed.values() for g in settings.same_stock):
        matches = match_tickers(group, tickers)
        if tickers and not matches:
            raise InputError(f"same_stock names {listed(group)}, but the prices have none of them.")
        groups.append([matches.get(ticker, ticker.upper()) for ticker in group])
    return OwnerTax(frozenset(taxed), frozenset(accounts.keys() - taxed), rules, groups)


def reported_trades(
    sources: Sequence[Source], tickers: Collection[str], concern: Concern = _EVERYTHING
) -> list[Transaction]:
    """Read lists of trades. Those that match one of `tickers` are spelled as it is."""
    if not sources:
        return []
    table = importers.read_trades(sources)
    table = table.assign(date=day_numbers(table["date"]), acquired=day_numbers(table["acquired"]))
    # Each broker has its own spelling, so two names may well stand for one stock.
    matches, rows = match_tickers(table["ticker"], tickers, lambda *_: False), []
    recent = concern._replace(gains_since=LAST_DAY)
    for row in table.itertuples():
        is_priced = not tickers or row.ticker in matches
        if row.fault is not None:
            if concern.includes(row, is_priced or _is_no_ticker(row.ticker)):
                raise row.fault
            logging.getLogger("hilotrack").info(f"This cannot affect the orders: {row.fault}")
            continue
        if not is_priced and _is_no_ticker(row.ticker) and recent.includes(row, True):
            raise InputError(
                f"The recent trades have {row.ticker!r} on {as_date(row.date)}, which could be any "
                "stock. Put the ticker in place of each ISIN or name."
            )
        origin = row.date, row.account, "reported_buy", matches.get(row.ticker, row.ticker)
        each = Transaction(*origin, row.shares)
        if row.side == "buy":
            rows.append(each)
            continue
        currency = "" if isnan(row.gain) else row.currency
        washed = min(row.disallowed / -row.gain, 1.0) if row.gain < 0 < row.disallowed else 0.0
        for kind, part in (("reported_wash", washed), ("reported_sale", 1 - washed)):
            if part > 1e-6:
                sale = each._replace(type=kind, shares=part * row.shares, currency=currency)
                rows.append(with_result(sale, part * row.gain, row.acquired))
    return rows


def refuse_foreign_gains(reported: Sequence[Transaction], currency: str | None, today: int) -> None:
    """Refuse a recent gain in another currency. No one rate converts it, as its cost is older."""
    since = as_date(today - _LONGEST_WASH).year
    for each in reported:
        if not may_be_same(each.currency, currency or "") and as_date(each.date).year >= since:
            raise InputError(
                f"The recent trades give the gain on {each.ticker}, sold on {as_date(each.date)}, "
                f"in {each.currency}. Give it in {currency}, or leave it empty if it is not known."
            )


def _is_no_ticker(name: str) -> bool:
    is_a_name = not looks_like_ticker(name) and not re.fullmatch(r"[A-Z\d]+[a-z]", name)
    is_no_stock = name.endswith(tuple(f"({asset})" for asset in (BOND, CASH, DERIVATIVE)))
    return bool(re.fullmatch(r"[A-Z]{2}[A-Z\d]{9}\d", name)) or (is_a_name and not is_no_stock)


def with_result(sale: Transaction, gain: float, acquired: int) -> Transaction:
    """Give a reported sale its gain, as an amount less a cost. Without a cost it is unknown."""
    sale = sale._replace(acquired=None if acquired == UNDATED else acquired)
    if isnan(gain):
        return sale._replace(amount=0.0, cost=None)
    return sale._replace(amount=max(0.0, gain), cost=max(0.0, -gain))


def own_label(reported: Sequence[Transaction], own: Sequence[Transaction]) -> str:
    """Find what a list of trades calls an account whose name is not known, if anything.

    That is the name under which its lots were bought or its orders filled. Failing that, a broker's
    lots take the only name that has sales, if those made a gain: counting one is the safe side.
    """
    named = [each for each in reported if each.account and not is_retirement(each.account)]
    trades = {
        (
            each.ticker,
            each.type != "sell",
            each.acquired if each.type == "transfer_in" else each.date,
        )
        for each in own
        if each.type in ("buy", "sell", "transfer_in")
    }
    matches = Counter(
        each.account
        for each in named
        if (each.ticker, each.type == "reported_buy", each.date) in trades
    )
    if matches:
        return matches.most_common(1)[0][0]
    sales = [each for each in named if each.type != "reported_buy"]
    is_chain = any(each.type in ("buy", "sell") for each in own)
    gain = sum(each.amount - (each.cost or 0.0) for each in sales)
    is_safe = gain > 0 and not is_chain and len({each.account for each in sales}) == 1
    return sales[0].account if is_safe else ""


def renamed(transactions: Iterable[Transaction], names: Mapping[str, str]) -> list[Transaction]:
    """Give some accounts other names. Letter case, punctuation and leading zeros may differ."""
    new = {reduced(label): name for label, name in names.items()}
    return [
        each._replace(account=new[label]) if (label := reduced(each.account)) in new else each
        for each in transactions
    ]


def each_once(lists: Iterable[Iterable[Transaction]]) -> list[Transaction]:
    """Keep, of an account's trades in a stock on a day, the list that says most about them."""
    best: dict[TradeKey, list[Transaction]] = {}
    for reported in lists:
        for key, rows in by_trade(reported).items():
            if key not in best or _knowledge(rows) >= _knowledge(best[key]):
                best[key] = rows
    unnamed = {key[1:] for key in best if not key[0]}
    named = {
        (*key[1:], total_shares(rows))
        for key, rows in best.items()
        if key[0] and key[1:] in unnamed
    }
    return [
        each
        for key, rows in best.items()
        if key[0] or (*key[1:], total_shares(rows)) not in named
        for each in rows
    ]


def year_amounts(settings: TaxSettings, account: str, date: int) -> Iterator[Transaction]:
    """Yield the amounts that the settings state, as of a date."""
    year = settings.tax_year or as_date(date).year
    if year > as_date(date).year:
        raise InputError(
            f"tax_year is {year}, but the first trade is in {as_date(date).year}. Give the amounts "
            "of that year or an earlier one."
        )
    for name in YEAR_AMOUNTS:
        if name in settings.model_fields_set:
            amount = getattr(settings, name)
            yield Transaction(
                date, account, "year_amount", name, amount=amount, acquired=new_year(year)
            )


def by_trade(trades: Iterable[Transaction]) -> dict[TradeKey, list[Transaction]]:
    """Group the trades of an account in a stock, on one side and one day."""
    groups = defaultdict(list)
    for each in trades:
        groups[each.account, each.ticker, each.type.endswith("buy"), each.date].append(each)
    return groups


def total_shares(rows: Sequence[Transaction]) -> float:
    """Add up trades' shares, to a broker's precision."""
    return round(sum(each.shares for each in rows), 4)


def _knowledge(rows: Sequence[Transaction]) -> tuple[float, bool]:
    return total_shares(rows), all(each.cost is not None for each in rows)
