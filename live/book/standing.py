"""An owner's accounts on the day of a run, and the reasons not to trust what the book has."""

import json
import pickle
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from sqlite3 import Connection
from typing import Any, NamedTuple

from hilotrack.accounts.days import as_date, day_number
from hilotrack.accounts.ledger import Ledger, net_cash
from hilotrack.accounts.opening import after_renames, after_splits, in_order, respelled
from hilotrack.accounts.tax.reported import each_once, owner_tax, refuse_foreign_gains
from hilotrack.accounts.transactions import DIVIDENDS, EVERY_ACCOUNT, Transaction
from hilotrack.core import notices
from hilotrack.core.notices import Notice
from hilotrack.live.book.currencies import currency_faults
from hilotrack.live.book.mandates import StoredMandate
from hilotrack.live.book.orders import ORDER_LIFE, BookedOrder, has_expired, orders_of
from hilotrack.live.book.proposals import PAYMENT_DAYS, Proposals
from hilotrack.live.book.reconciling import last_reconciliation
from hilotrack.live.book.replaying import (
    mismatch_faults,
    owners_history,
    owners_transactions,
    reversed_ids,
)
from hilotrack.live.book.rows import select
from hilotrack.live.book.units import Units
from hilotrack.live.households import stated_trades
from hilotrack.live.instructions import Instructions
from hilotrack.live.roster import AccountJob
from hilotrack.live.trading_day import TradingDay
from hilotrack.market.market import Market

_DIVIDEND_DAYS = 366


class BookRun(NamedTuple):
    """What all the owners of one run share."""

    day: TradingDay
    prices: Market
    """As given, with any closes after the day. Those only show whether earlier ones were scaled."""
    proposals: Proposals


class OwnersState:
    """An owner's transactions up to the day of the run, spelled as the prices are, and replayed."""

    def __init__(
        self,
        database: Connection,
        run: BookRun,
        mandates: Sequence[StoredMandate],
        jobs: Sequence[AccountJob],
    ) -> None:
        day, self.prices, self.proposals = run
        self.day = day
        self.closes = day_number(day.market.dates[-1])
        settings = {each.account: each.tax for each in mandates} | {j.name: j.given for j in jobs}
        places = day.market.history.places
        own = owners_transactions(database, settings, day.today, places)
        stored = respelled(owners_history(mandates, day.today), places)
        stored = after_renames(stored, places, day.today)
        self.history = each_once([stored, *stated_trades(jobs, places, day.today)])
        refuse_foreign_gains(self.history, day.market.currency, day.today)
        reported = after_splits(self.history, own, day.market, day.today)
        self.ledger = Ledger(owner_tax(settings, places), in_order(own, reported))
        self.ledger.forget_sales()
        self.pickled = pickle.dumps(self.ledger)

        self.transactions: dict[str, list[Transaction]] = {name: [] for name in settings}
        """Each account's, with the corporate actions of all."""
        for each in own:
            for name in [each.account] if each.account in settings else settings:
                self.transactions[name].append(each)
        self.lacking: dict[str, list[Transaction]] = defaultdict(list)
        """By account: what the prices show, and the book does not."""
        for each in self.proposals.lacking(own, settings, self.closes - _DIVIDEND_DAYS):
            self.lacking[each.account].append(each)


class Standing:
    """One account, as the book has it on the day of a run."""

    def __init__(self, database: Connection, owner: OwnersState, name: str) -> None:
        self._database, self._owner, self._name = database, owner, name
        self._today, self._transactions = owner.day.today, owner.transactions[name]
        self.balance, self.orders = owner.ledger.balance(name), orders_of(database, name)
        self._reconciliation = last_reconciliation(database, name)
        self._confirmed = self._reconciliation.as_of if self._reconciliation else 0

    def faults(self, request: Mapping[str, Any], job: AccountJob) -> Iterator[str]:
        """Yield each reason for which it may get no orders."""
        for each in self._reconciliation.differences if self._reconciliation else ():
            what = f"{each.kind} {each.ticker}".strip()
            yield f"It differs from the broker in its {what}. {each.explanation} Reconcile it."
        yield from currency_faults(self._transactions, self._owner.day.market.history)
        yield from self._restated_closes()
        yield from self._outdated_shares()
        yield from mismatch_faults(self._owner.ledger, self._name, job.allows_short)
        yield from self._later_trades()
        yield from self._doubtful_flows(request)
        yield from self._unpaid_withdrawal(request, job.given)

    def expired_orders(self) -> list[BookedOrder]:
        """Return the open orders whose time is over."""
        trades = (each for each in reversed(self._transactions) if each.type in ("buy", "sell"))
        heard = max(self._confirmed, next((each.date for each in trades), 0))
        begun = {each.plan for each in self.orders if each.filled}
        return [
            each
            for each in self.orders
            if each.status == "open" and has_expired(each, self._today, heard, each.plan in begun)
        ]

    def notices(self) -> Iterator[Notice]:
        """Yield what may be missing, but is no reason to stop."""
        date = self._owner.day.market.dates[-1]
        unpaid = [
            each
            for each in self._owner.lacking[self._name]
            if each.type in DIVIDENDS and self._confirmed < each.date + PAYMENT_DAYS < self._today
        ]
        if unpaid:
            tickers = sorted({each.ticker for each in unpaid})
            fields = {"amount": net_cash(unpaid), "tickers": tickers}
            yield Notice(date, "", notices.DIVIDENDS_LACKING, fields)
        unpriced = {
            each.ticker
            for each in self._transactions
            if each.type == "transfer_in" and not each.price
            if max(each.date, self._confirmed) < self._owner.closes
        }
        if tickers := sorted(unpriced & self.balance.lots.keys()):
            yield Notice(date, "", notices.SHARES_UNCONFIRMED, {"tickers": tickers})

    def _outdated_shares(self) -> Iterator[str]:
        owner, held = self._owner, self.balance.lots
        for each in self._since(owner.closes + 1):
            if each.type in ("split", "spin_off") and each.ticker in held:
                yield f"Its {each} is after the last close. Run again once the prices include it."
        for each in owner.lacking[self._name]:
            if each.type not in DIVIDENDS and each.ticker in held:
                what = f"a split of {each.ratio:g}-for-1" if each.ratio else "a large payout"
                yield (
                    f"The prices show {what} of {each.ticker} on {as_date(each.date)}, which the "
                    "book lacks. The book can propose it. If the broker shows a spin-off, add that."
                )
        for each in owner.proposals.unlisted_splits(
            self._transactions, self.balance, self._confirmed
        ):
            yield (
                f"The prices suggest a split of {each.ratio:g}-for-1 of {each.ticker}, on or after "
                f"{as_date(each.date)}. Add it, with the broker's date. If there was none, "
                f"reconcile with the broker's positions of {as_date(owner.closes)} or later."
            )

    def _restated_closes(self) -> Iterator[str]:
        """A run for a past date may meet closes that the vendor has scaled for a later action."""
        prices, held = self._owner.prices, self.balance.lots
        if day_number(prices.dates[-1]) <= self._today:
            return
        later = self._later([self._name, EVERY_ACCOUNT], "split", "spin_off")
        later = respelled(later, self._owner.day.market.history.places)
        changes = [e for e in later if e.ticker in held and e.ticker in prices.history.places]
        if not changes:
            return
        units = Units(prices.history, [*self._transactions, *later])
        for each in changes:
            if units.of(each.ticker, self._today)[1] != 1:
                yield (
                    f"The closes are adjusted for its later {each}, so they are not those of "
                    "its shares. Run with the prices as they were, or for a later date."
                )

    def _later_trades(self) -> Iterator[str]:
        for each in self._later([self._name], "buy", "sell"):
            yield f"Its {each} is after the date of this run."

    def _later(self, accounts: Sequence[str], *types: str) -> list[Transaction]:
        """Return some accounts' transactions of some types, from after the date of the run."""
        clauses = f"WHERE account = ? AND date > ? AND type IN ({', '.join('?' * len(types))})"
        found = []
        for account in accounts:
            undone = reversed_ids(self._database, account)
            rows = select(self._database, clauses, account, self._today, *types)
            found += [each for each in rows if each.id not in undone]
        return sorted(found, key=lambda each: each.date)

    def _doubtful_flows(self, request: Mapping[str, Any]) -> Iterator[str]:
        """A request is for money that has yet to move, and that the book then needs to hear of."""
        requested = {"deposit": request.get("deposit"), "withdrawal": request.get("withdraw")}
        for each in self._since(self._today - ORDER_LIFE + 1):
            if each.amount == requested.get(each.type):
                yield (
                    f"The book already has its {each.type} of {each.amount:,.2f}, on "
                    f"{as_date(each.date)}. Leave that out of the requests: the cash includes it."
                )
        if self.orders and self.balance.cash < 0 and not request.get("deposit"):
            last = self.orders[-1]
            has_arrived = any(each.type == "deposit" for each in self._since(last.closes))
            if "deposit" in last.request and not has_arrived and self._confirmed <= last.date:
                yield (
                    f"It is overdrawn, and lacks the deposit that was invested on "
                    f"{as_date(last.date)}. Add it, or reconcile."
                )

    def _unpaid_withdrawal(self, request: Mapping[str, Any], given: Instructions) -> Iterator[str]:
        """The cash that the last orders raised must not be invested again before it is paid out."""
        if not self.orders or request.get("withdraw") == 0 or given.mode == "liquidate":
            return
        last, expired = self.orders[-1], self.expired_orders()
        plan = [each for each in self.orders if each.plan == last.plan]
        is_over = all(each.status != "open" or each in expired for each in plan)
        is_forgone = self._confirmed >= last.date + ORDER_LIFE
        if not is_over or is_forgone or not any(each.filled for each in plan):
            return
        unpaid = self._unpaid(last)
        unrequested = round(unpaid - given.withdraw, 2)
        # If most of the cash has gone, it was paid before a run that repeated the request.
        if 0 < unrequested < 2 * (self.balance.cash - given.cash_buffer - given.withdraw):
            yield (
                f"Its orders of {as_date(last.date)} raised cash for a withdrawal that the book "
                f"lacks, of {unpaid:,.2f}. Add it, or include it in the request until "
                "the money leaves. To invest the cash again, request a withdraw of 0."
            )

    def _unpaid(self, order: BookedOrder) -> float:
        """Return how much of the withdrawal that an order was for has yet to leave."""
        asked, since = json.loads(order.request), [*self._since(order.closes)]
        if asked.get("mode") == "liquidate":
            return 0.0 if any(each.type == "withdrawal" for each in since) else self.balance.cash
        paid = sum(each.amount for each in since if each.type in ("withdrawal", "fee"))
        return float(asked.get("withdraw", 0.0) - paid)

    def _since(self, date: int) -> Iterator[Transaction]:
        return takewhile(lambda each: each.date >= date, reversed(self._transactions))
