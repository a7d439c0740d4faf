"""An owner's accounts in one ledger, so that none washes another's losses."""

import pickle
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from math import isnan

from hilotrack.accounts.days import LAST_DAY, as_date, new_year
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.lots import Lot, Sale
from hilotrack.accounts.opening import after_renames, after_splits, in_order, strangers
from hilotrack.accounts.tax.fills import ORDERED
from hilotrack.accounts.tax.refusals import check_lots
from hilotrack.accounts.tax.reported import (
    Concern,
    each_once,
    own_label,
    owner_tax,
    refuse_foreign_gains,
    renamed,
    reported_trades,
    with_result,
)
from hilotrack.accounts.tax.settings import trade_sources
from hilotrack.accounts.transactions import Transaction
from hilotrack.core import notices
from hilotrack.core.errors import InputError
from hilotrack.core.names import key, reduced
from hilotrack.core.notices import Notice
from hilotrack.core.us_stocks import RENAMED
from hilotrack.live.opening import Opening
from hilotrack.live.roster import AccountJob, Entry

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


def stated_trades(
    jobs: Sequence[AccountJob], tickers: Collection[str], today: int
) -> list[list[Transaction]]:
    """Read each of an owner's `recent_trades`. A list in only one row is that account's."""
    users = defaultdict(list)
    for job in jobs:  # a file is read only once, so the same list is the same object
        users[tuple(map(id, trade_sources(job.own_trades)))].append(job)
    names, lists = {job.name: job.name for job in jobs if job.name}, []
    concern = _concern(jobs, today)
    for first, *others in users.values():
        reported = reported_trades(trade_sources(first.own_trades), tickers, concern)
        reported = after_renames(reported, tickers, today)
        unnamed = {} if others or first.shares_its_trades else {"": first.name}
        lists.append(renamed(reported, names | unnamed))
    return lists


def _concern(jobs: Sequence[AccountJob], today: int) -> Concern:
    taxed = [job.given for job in jobs if job.given.tax]
    # A purchase that could wash today's loss may have been used up by a loss a month before it.
    days = 2 * max((given.tax_rules.wash_days or 0 for given in taxed), default=0)
    has_budget = any(given.gain_budget is not None for given in taxed)
    groups = [
        group for given in taxed for group in (*given.same_stock, *given.tax_rules.share_classes)
    ]
    ours = {reduced(job.name) for job in jobs}
    return Concern(
        today - days if taxed else LAST_DAY,
        new_year(as_date(today).year) - 1 if has_budget else LAST_DAY,
        {*RENAMED, *(ticker.upper() for group in groups for ticker in group)},
        lambda account: reduced(account) in jobs[0].batch and reduced(account) not in ours,
    )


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

    def notices(self, opening: Opening, ledger: Ledger) -> Iterator[Notice]:
        """Yield what there is to say about the owner's lists of trades."""
        yield from strangers(self._stated, ledger.tax, self._market, self._today)
        if self._needs_years_gains(opening) and (own := self._history_of(opening)):
            since = min(each.date for each in own)
            if since > new_year(as_date(self._today).year):
                fields = {"since": as_date(since)}
                yield Notice(opening.window.date, "", notices.GAINS_FROM_HISTORY, fields)

    def check(self, opening: Opening, ledger: Ledger) -> None:
        """Refuse a taxed account of which too little is known."""
        if opening.given.tax:
            lots = ledger.balance(opening.name).open_lots()
            ours = [lot for lot in lots if lot.ticker in opening.held.ours]
            check_lots(ours, opening.today, opening.job.strategy.never_sold(opening.market))
            self._refuse_unknown_trades(opening)
            self._refuse_unknown_gains(opening, ledger)

    def as_reported(self, ledger: Ledger, orders: Sequence[Transaction]) -> list[Transaction]:
        """Return the owner's recent purchases and losses as reported trades, with today's `orders`.

        A book has no need of them, since it replays the accounts themselves.
        """
        if self._booked:
            return []
        since, trades = self._today - 2 * max(ledger.washes.days, 0), []
        for name in sorted(each.name for each in self._openings):
            trades += [_as_reported(sale) for sale in _losses(ledger, name, since)]
        for each in (*self._own, *orders):
            if each.type in ("buy", "transfer_in"):
                date, mark = (each.date, ORDERED) if each.type == "buy" else (each.acquired, "")
                if date is not None and date >= since:
                    bought = date, each.account, "reported_buy", each.ticker, each.shares
                    trades.append(Transaction(*bought, refers_to=mark))
        return each_once([trades, self._reported])

    def stored(self, opening: Opening, owners_trades: Sequence[Transaction]) -> list[Transaction]:
        """Return all that an account's next run needs, but for its own trades of today.

        That includes what `as_reported` gives of the owner's other accounts.
        """
        ours = (opening.name, "")
        others = [each for each in owners_trades if each.account not in ours]
        reported = each_once([others, (each for each in self._reported if each.account in ours)])
        return [*sorted(reported, key=lambda each: each.date), *opening.own]

    def _refuse_unknown_trades(self, opening: Opening) -> None:
        days = opening.given.tax_rules.wash_days
        is_stated = any(each.job.own_trades is not None for each in self._openings)
        opened = _unknown_before(opening)
        if days and not is_stated and opened is not None and self._today - opened <= days:
            raise InputError(
                f"The holdings do not show what was sold in the last {days} days, so the orders "
                "could wash a loss. Give recent_trades: the broker's history, or none if the owner "
                "has not traded."
            )

    def _refuse_unknown_gains(self, opening: Opening, ledger: Ledger) -> None:
        year, given = as_date(self._today).year, opening.given
        if given.gain_budget is not None and isnan(
            ledger.balance(opening.name).years.net_gain(year)
        ):
            raise InputError(
                "gain_budget needs this year's gains, but a lot without a cost was sold. Reverse "
                "its transfer_in, and add it with its cost."
            )
        if not self._needs_years_gains(opening):
            return
        own, first = self._history_of(opening), new_year(year)
        sales = [each for each in own if each.type != "reported_buy" and each.date >= first]
        known_from = (_unknown_before(opening) or 0) - (given.tax_rules.wash_days or 0)
        is_covered = bool(sales) or min([known_from, *(each.date for each in own)]) <= first
        lots = ledger.balance(opening.name).open_lots()
        if not is_covered or any(each.cost is None for each in sales) or _is_cut(own, lots, first):
            raise InputError(
                "gain_budget needs this year's gains so far. Give short_term_realised and "
                "long_term_realised (0, if nothing was sold), or recent_trades with all of this "
                "account's sales of the year, and the gain on each."
            )

    def _needs_years_gains(self, opening: Opening) -> bool:
        """Tell whether a budget depends on sales that only `recent_trades` can show."""
        given, opened = opening.given, _unknown_before(opening)
        if given.gain_budget is None or opened is None or _RESULTS & given.model_fields_set:
            return False
        return opened >= new_year(as_date(self._today).year)

    def _history_of(self, opening: Opening) -> list[Transaction]:
        history = self._booked.history if self._booked else self._stated
        return [each for each in history if each.account == opening.name]

    @cached_property
    def _stated(self) -> list[Transaction]:
        if self._booked or not any(each.given.tax for each in self._openings):
            return []
        jobs = [each.job for each in self._openings]
        stated = each_once(stated_trades(jobs, self._market.history.places, self._today))
        refuse_foreign_gains(stated, self._market.currency, self._today)
        if jobs[0].name:
            return stated
        return renamed(stated, {jobs[0].given.account or own_label(stated, self._own): ""})

    @cached_property
    def _reported(self) -> list[Transaction]:
        """An account that starts from the broker's figures takes no gain from its old orders."""
        restarted = {each.name for each in self._openings if each.job.export.record is None}

        def checked(trade: Transaction) -> Transaction:
            if trade.account in restarted and trade.type == "reported_sale":
                return trade._replace(amount=0.0, cost=None, refers_to="")
            return trade

        stored = [
            [checked(trade) if trade.refers_to == ORDERED else trade for trade in each.reported]
            for each in self._openings
        ]
        return each_once([*stored, self._stated])


def _unknown_before(opening: Opening) -> int | None:
    """Return the date of the broker's lots that an account starts from, if their past matters."""
    given, job = opening.given, opening.job
    if not (given.tax and given.tax_aware) or given.mode == "liquidate":
        return None
    if job.booked:
        return job.booked.opened
    return opening.today if opening.held.ours and job.export.record is None else None


def _is_cut(history: Sequence[Transaction], lots: Sequence[Lot], since: int) -> bool:
    """Tell whether a list of purchases and sales starts after trading that the lots show.

    The account's first purchase does not count, since nothing can have been sold to pay for it.
    """
    if not any(each.type == "reported_buy" for each in history):
        return False
    start = min(each.date for each in history)
    later_purchases = sorted({lot.bought for lot in lots})[1:]
    return any(since <= date < start for date in later_purchases)


def _losses(ledger: Ledger, account: str, since: int) -> list[Sale]:
    balance = ledger.balance(account)
    return [s for s in balance.sales if s.date >= since and s.gain < 0] if balance.is_taxed else []


def _as_reported(sale: Sale) -> Transaction:
    sold = Transaction(sale.date, sale.account, "reported_sale", sale.ticker, sale.shares)
    return with_result(sold._replace(refers_to=ORDERED), sale.gain, sale.acquired)
