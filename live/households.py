"""An owner's accounts in one ledger, so that none washes another's losses."""

import pickle
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from hilotrack.accounts.days import as_date, new_year
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.lots import Sale
from hilotrack.accounts.opening import after_splits, in_order, strangers
from hilotrack.accounts.tax.refusals import check_lots
from hilotrack.accounts.tax.reported import (
    each_once,
    own_label,
    owner_tax,
    renamed,
    reported_trades,
    with_result,
)
from hilotrack.accounts.tax.settings import trade_sources
from hilotrack.accounts.transactions import Transaction
from hilotrack.core.errors import InputError
from hilotrack.core.notices import Notice
from hilotrack.live.opening import Opening
from hilotrack.live.roster import AccountJob, Entry
from hilotrack.market.reading.names import key

_RESULTS = {"short_term_realised", "long_term_realised"}


def waits_for(name: str) -> str:
    """Word the error of an account whose owner has another that failed."""
    return f"It could make a wash sale with {name}, which has the same owner and failed. Mend that."


def waiting(entries: Sequence[Entry], done: Collection[str]) -> list[Entry]:
    """Fail the other accounts of a taxed owner, while one of them cannot be read."""
    taxed = {key(entry.owner) for entry in entries if entry.taxed and entry.owner}
    unread = {key(e.owner): e.name for e in entries if not e.job and key(e.owner) in taxed}
    return [
        entry._replace(job=None, error=waits_for(unread[key(entry.owner)]))
        if entry.job and entry.name not in done and key(entry.owner) in unread
        else entry
        for entry in entries
    ]


def stated_trades(jobs: Sequence[AccountJob], tickers: Collection[str]) -> list[list[Transaction]]:
    """Read each of an owner's `recent_trades`. A list that only one account has is its own."""
    sources, users = {}, defaultdict(list)
    for job in jobs:
        own = trade_sources(job.own_trades)
        sources[identity := tuple(map(id, own))] = own
        users[identity].append(job.name)
    names, lists = {job.name: job.name for job in jobs if job.name}, []
    for identity, accounts in users.items():
        reported = reported_trades(sources[identity], tickers)
        unnamed = {"": accounts[0]} if len(accounts) == 1 else {}
        lists.append(renamed(reported, names | unnamed))
    return lists


class Household:
    """The accounts of one owner, before the day's orders."""

    def __init__(self, openings: Sequence[Opening]) -> None:
        self._openings, first = openings, openings[0]
        self._market, self._today, self._booked = first.market, first.today, first.job.booked
        self._own = [each for opening in openings for each in opening.own]

    def ledger(self) -> Ledger:
        """Return a new replay of all that has happened, to which the day's trades can be posted."""
        if self._booked:
            ledger: Ledger = pickle.loads(self._booked.ledger)
            return ledger
        settings = {each.name: each.given for each in self._openings}
        tax = owner_tax(settings, self._market.history.places)
        reported = after_splits(self._reported, self._own, self._market, self._today)
        return Ledger(tax, in_order(self._own, reported))

    def notices(self, ledger: Ledger) -> list[Notice]:
        """Return what there is to say about the owner's lists of trades."""
        return [*strangers(self._stated, ledger.tax, self._market, self._today)]

    def check(self, opening: Opening, ledger: Ledger) -> None:
        """Refuse a taxed account of which too little is known."""
        if opening.given.tax:
            lots = ledger.balance(opening.name).open_lots()
            ours = [lot for lot in lots if lot.ticker in opening.held.ours]
            check_lots(ours, opening.today, opening.job.strategy.never_sold(opening.market))
            self._refuse_unknown_past(opening)

    def _refuse_unknown_past(self, opening: Opening) -> None:
        """Refuse a broker's lots without recent trades, or a budget without the year's gains."""
        given, booked = opening.given, opening.job.booked
        if not (opening.is_new and given.tax_aware) or given.mode == "liquidate":
            return
        opened, days = booked.opened if booked else None, given.tax_rules.wash_days or 0
        opened = self._today if opened is None else opened
        is_stated = any(each.job.own_trades is not None for each in self._openings)
        if not is_stated and days and self._today - opened <= days:
            raise InputError(
                f"The holdings do not show what was sold in the last {days} days, so the orders "
                "could wash a loss. Give recent_trades: the broker's history, or none if the owner "
                "has not traded."
            )
        first = new_year(as_date(self._today).year)
        if given.gain_budget is None or opened < first or _RESULTS & given.model_fields_set:
            return
        history = booked.history if booked else self._stated
        own = [each for each in history if each.account == opening.name]
        sales = [each for each in own if each.type != "reported_buy" and each.date >= first]
        is_covered = bool(sales) or min([opened - days, *(each.date for each in own)]) <= first
        if not is_covered or any(each.cost is None for each in sales):
            raise InputError(
                "gain_budget needs this year's gains so far. Give short_term_realised and "
                "long_term_realised (0, if nothing was sold), or recent_trades with all of this "
                "account's sales of the year, and the gain on each."
            )

    def stored(self, opening: Opening, ledger: Ledger) -> list[Transaction]:
        """Return all that an account's next run needs, but for its own trades of today.

        The other accounts' recent purchases and losses go with it, as reported trades.
        """
        since, others = self._today - 2 * max(ledger.washes.days, 0), []
        for name in sorted({each.name for each in self._openings} - {opening.name}):
            others += [_as_reported(sale) for sale in _losses(ledger, name, since)]
        others += [
            Transaction(date, each.account, "reported_buy", each.ticker, each.shares)
            for each in self._own
            if each.account != opening.name and each.type in ("buy", "transfer_in")
            if (date := each.date if each.type == "buy" else each.acquired or 0) >= since
        ]
        reported = each_once([self._reported, others])
        return [*sorted(reported, key=lambda each: each.date), *opening.own]

    @cached_property
    def _stated(self) -> list[Transaction]:
        if self._booked or not any(each.given.tax for each in self._openings):
            return []
        jobs = [each.job for each in self._openings]
        stated = each_once(stated_trades(jobs, self._market.history.places))
        if jobs[0].name:
            return stated
        return renamed(stated, {jobs[0].given.account or own_label(stated, self._own): ""})

    @cached_property
    def _reported(self) -> list[Transaction]:
        return each_once([*(each.reported for each in self._openings), self._stated])


def _losses(ledger: Ledger, account: str, since: int) -> list[Sale]:
    balance = ledger.balance(account)
    return [s for s in balance.sales if s.date >= since and s.gain < 0] if balance.is_taxed else []


def _as_reported(sale: Sale) -> Transaction:
    sold = Transaction(sale.date, sale.account, "reported_sale", sale.ticker, sale.shares)
    return with_result(sold, sale.gain, sale.acquired)
