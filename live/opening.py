"""A real account before the day's orders: its checked holdings, and their transactions."""

from collections.abc import Iterator

from hilotrack.accounts.days import as_date
from hilotrack.accounts.holdings import Holdings, match_holdings
from hilotrack.accounts.ledger import Ledger
from hilotrack.accounts.opening import in_order, respelled, transfers
from hilotrack.accounts.tax.reported import owner_tax, renamed, year_amounts
from hilotrack.accounts.transactions import REPORTED, Transaction, flow
from hilotrack.core import notices
from hilotrack.core.errors import InputError
from hilotrack.core.events import Event
from hilotrack.core.notices import Notice
from hilotrack.live.chain import Continuation
from hilotrack.live.forgotten import refuse_forgotten
from hilotrack.live.holdings import checked_holdings
from hilotrack.live.refusals import refuse_shorts
from hilotrack.live.roster import AccountJob
from hilotrack.live.trading_day import TradingDay
from hilotrack.strategies.planner import Mandate

_TYPED_WITHOUT_CENTS = 1.0


class Opening:
    """`own` and `reported` are the account's transactions, unless a book has them."""

    def __init__(self, day: TradingDay, job: AccountJob) -> None:
        self.job, self.name, self.today, self.as_of = job, job.name, day.today, day.as_of
        self.market = market = day.market_for(job.strategy)
        given, export, tickers = job.given, job.export, day.tickers(market)
        if job.booked:
            self.held = match_holdings(export.rows, market, tickers, given.not_ours, export.name)
        else:
            self.held = checked_holdings(
                export, market, tickers, given.not_ours, given.holdings_date
            )
        if not job.allows_short:
            refuse_shorts(self.held.ours, "The holdings have")
        given = given.changed(as_of=day.as_of, cash=self._cash(self.held))
        self.given, self.window = (
            given.matched_to(market.history),
            day.window(market, given.train),
        )
        positions = len(self.held.ours.keys() & self.window.places.keys())
        refuse_forgotten(job.strategy, given, export, positions)

        self.events: list[Event | Notice] = [*self.held.events]
        self.own: list[Transaction] = []
        self.reported: list[Transaction] = []
        self.last_run = self.today - 1
        """The date of the earlier run's trades. Wash sales since then are news."""
        if job.booked:
            self.events += job.booked.notices
        else:
            self._open()

    @property
    def mandate(self) -> Mandate:
        """The account's strategy and terms, with tickers spelled as the prices spell them."""
        return Mandate(self.job.strategy, self.given)

    def _cash(self, held: Holdings) -> float:
        given, export = self.job.given.cash, self.job.export
        if held.cash is None:
            if given is not None:
                return given
            if export.record is None:
                raise InputError("The setting cash is required, since the holdings show none.")
            return float(export.record["cash_left"])
        least, most = held.cash
        shown = f"{most:,.2f}" if least == most else f"{least:,.2f}, or {most:,.2f} with its funds"
        if given is None and least < most:
            raise InputError(
                f"The cash in the holdings is {shown}. Give the cash that may be spent."
            )
        if (
            given is not None
            and not least - _TYPED_WITHOUT_CENTS < given < most + _TYPED_WITHOUT_CENTS
        ):
            raise InputError(
                f"The cash in the holdings is {shown}, but the setting cash is {given:,.2f}. "
                "Leave it out. "
                "Money that is on its way is a deposit, and money to be kept is a cash_buffer."
            )
        return most if given is None else given

    def _open(self) -> None:
        given, export, cash = self.given, self.job.export, 0.0
        if export.record is None:
            self.own += transfers(self.held.rows, self.name, self.today)
        else:
            cash = self._continue()
        if change := round((given.cash or 0.0) - cash, 6):
            self.own.append(flow(self.today, self.name, change))
        self.own += self._amounts()

    def _continue(self) -> float:
        """Take over the earlier run's transactions, and return the cash that they leave."""
        export, places = self.job.export, self.market.history.places
        assert export.record is not None
        for each in respelled(renamed(export.transactions, {"": self.name}), places):
            (self.reported if each.type in REPORTED else self.own).append(each)
        self.last_run = max((each.date for each in self.own), default=self.today)
        self.today = max(self.today, self.last_run)
        ledger = Ledger(
            owner_tax({self.name: self.given}, places), in_order(self.own, self.reported)
        )
        before = ledger.balance(self.name)
        since = Continuation(before, export.record, self.market, self.last_run, self.today)
        news = list(since.to(self.held.rows, self.held.not_ours, self.given.tax is not None))
        self.own += news
        self.events += since.notices
        return before.cash + sum(each.amount for each in news)

    def _amounts(self) -> Iterator[Transaction]:
        """An amount that is stated as in the last run does not undo what has happened since."""
        for each in year_amounts(self.given, self.name, self.today):
            if self._is_repeated(each):
                when = self.window.date
                self.events.append(Notice(when, "", notices.AMOUNT_REPEATED, {"name": each.ticker}))
            else:
                yield each

    def _is_repeated(self, stated: Transaction) -> bool:
        if self.job.export.record is None:
            return False
        earlier, name = self.job.export.record["settings"], stated.ticker
        last_year = earlier.get("tax_year") or as_date(self.last_run).year
        # A summary cannot tell a 0 from its default. To take it as new could spend a budget twice.
        is_known = bool(stated.amount) or name.endswith("realised")
        is_same_year = self.given.tax_year in (None, last_year)
        return is_known and is_same_year and earlier.get(name) == stated.amount
