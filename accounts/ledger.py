"""The one ledger: an owner's transactions, replayed in order into cash, lots, gains and wash sales.

A backtest, a chain of runs, a broker's lots with their history, and a book are all replayed here.
It needs no prices, and decides nothing: a sale takes the lots that it names, or else the oldest.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from math import nan
from typing import NamedTuple

from hilotrack.accounts.action_log import CHANGE_SHARES, WHOLE_OWNER, ActionLog
from hilotrack.accounts.balance import Balance, rounding_error
from hilotrack.accounts.corporate_actions import ACTIONS
from hilotrack.accounts.days import UNDATED, as_date, day_number
from hilotrack.accounts.lots import Lot, NamedLot, Sale, named_lots
from hilotrack.accounts.tax.rules import COUNTRIES, TaxRules
from hilotrack.accounts.tax.washes import OpenLoss, WashSales
from hilotrack.accounts.transactions import (
    CORPORATE_ACTIONS,
    EVERY_ACCOUNT,
    MOVED,
    REPORTED,
    Transaction,
)

_BEFORE_OPENING = {*REPORTED, *CORPORATE_ACTIONS}
_NO_LOSS = 1e-9
OVERSOLD = "takes more shares than are held"
CASH_SIGNS = {
    **dict.fromkeys(["deposit", "dividend", "interest"], 1),
    **dict.fromkeys(["withdrawal", "dividend_paid", "fee"], -1),
}
"""The types of transaction that move nothing but cash."""


class OwnerTax(NamedTuple):
    """How one owner is taxed."""

    taxed: frozenset[str] = frozenset()
    """The accounts whose losses can be washed."""
    untaxed: frozenset[str] = frozenset()
    """The accounts that are known not to be taxed."""
    rules: TaxRules = COUNTRIES["us"]
    same_stock: Sequence[Sequence[str]] = ()


class Mismatch(NamedTuple):
    """A transaction that does not fit what its account held, as when an earlier one is missing."""

    transaction: Transaction
    cause: str


class Ledger:
    """Transactions are posted in the order in which they happened, and never taken back."""

    def __init__(self, tax: OwnerTax, transactions: Iterable[Transaction] = ()) -> None:
        self.tax, self.date = tax, UNDATED
        """The date is that of the latest transaction."""
        self.balances: dict[str, Balance] = {}
        self.washes = WashSales(tax.rules.wash_days, tax.same_stock, self.balances)
        self.mismatches: list[Mismatch] = []
        self._watches_washes = bool(tax.taxed) and self.washes.days >= 0
        self._new_losses: list[Sale] = []
        self._actions = ActionLog()
        self.post(transactions)

    def balance(self, account: str) -> Balance:
        """Return an account's state after all that has been posted."""
        if (found := self.balances.get(account)) is None:
            found = self.balances[account] = Balance(account, account in self.tax.taxed)
        return found

    def post(self, transactions: Iterable[Transaction]) -> None:
        """Replay further transactions."""
        balances, new_losses = self.balances, self._new_losses
        for each in transactions:
            date, account, kind = each[:3]
            # All of a day's sales come first, since shares that are sold with a loss replace none.
            if new_losses and (kind != "sell" or date != self.date):
                self._match_losses()
            self.date = date
            balance = balances.get(account) or self.balance(account)
            if date < balance.opened and kind not in _BEFORE_OPENING:
                balance.opened = date
            _RULES[kind](self, balance, each)
            balance.cash -= each.fee
        self._match_losses()

    def forget_sales(self) -> None:
        """Drop the lists of past sales and washes, which the state no longer depends on."""
        self.washes.found.clear()
        for balance in self.balances.values():
            balance.sales.clear()

    def long_term_from(self, acquired: int) -> int:
        """Return the first day on which a sale is long term."""
        return _long_term_from(self.tax.rules, acquired)

    def _cash(self, balance: Balance, each: Transaction) -> None:
        balance.cash += CASH_SIGNS[each.type] * each.amount

    def _buy(self, balance: Balance, each: Transaction) -> None:
        balance.cash -= each.amount
        cost = each.amount + each.fee
        lot = Lot(balance.name, each.ticker, each.date, each.date, each.shares, cost)
        for short in balance.add(lot):
            short.acquired = each.date  # covering a short is short term, however long it was open
            gain = short.shares * cost / each.shares - short.cost
            self._realise(balance, short, -short.shares, -short.cost, gain)
        if self._watches_washes and lot.shares:
            self.washes.bought(lot)

    def _sell(self, balance: Balance, each: Transaction) -> None:
        balance.cash += each.amount
        a_share = (each.amount - each.fee) / each.shares
        for lot in self._taken(balance, each, a_share):
            proceeds = a_share * lot.shares
            self._realise(balance, lot, lot.shares, proceeds, proceeds - lot.cost)

    def _cash_in_lieu(self, balance: Balance, each: Transaction) -> None:
        """The fraction of a share is received, and then sold. That of a short is bought back."""
        held = balance.shares_of(each.ticker)
        if shares := each.shares or round(abs(held) % 1, 8):
            trade = self._buy if held < 0 else self._sell
            trade(balance, each._replace(shares=shares))
        else:
            balance.cash += each.amount
            self.mismatches.append(Mismatch(each, "finds no fraction of a share to pay for"))

    def _transfer_in(self, balance: Balance, each: Transaction) -> None:
        acquired = UNDATED if each.acquired is None else each.acquired
        cost = nan if each.cost is None else each.cost
        lot = Lot(balance.name, each.ticker, acquired, acquired, each.shares, cost)
        balance.add(lot)
        self._actions.record_arrival(each)
        if self._watches_washes and lot.shares and acquired != UNDATED:
            if each.refers_to == MOVED:
                self.washes.moved_in(lot)
            else:
                self.washes.transferred_in(lot)

    def _transfer_out(self, balance: Balance, each: Transaction) -> None:
        lots = self._taken(balance, each, nan if each.cost is None else each.cost / each.shares)
        if self._watches_washes and each.refers_to == MOVED:
            self.washes.in_transit(lots)

    def _reinvestment(self, balance: Balance, each: Transaction) -> None:
        """Dividends that a fractional backtest reinvests add to the lots that earned them."""
        lots = balance.lots.get(each.ticker, ())
        total = sum([lot.shares for lot in lots])
        for lot in lots:
            lot.cost += each.amount * lot.shares / total
            lot.shares *= each.ratio

    def _reported_buy(self, balance: Balance, each: Transaction) -> None:
        if self._watches_washes:
            origin = balance.name, each.ticker, each.date, each.acquired or each.date
            self.washes.reported(Lot(*origin, each.shares, nan, is_reported=True))

    def _reported_sale(self, balance: Balance, each: Transaction) -> None:
        acquired = UNDATED if each.acquired is None else each.acquired
        gain = nan if each.cost is None else each.amount - each.cost
        is_long = acquired != UNDATED and each.date >= self.long_term_from(acquired)
        origin = each.date, balance.name, each.ticker, acquired, acquired
        sale = Sale(*origin, each.shares, nan, gain, is_long, is_reported=True)
        is_settled = each.type == "reported_wash"
        if each.cost is not None and not is_settled:
            balance.years.add(as_date(each.date).year, is_long, gain)
        if self._watches_washes and not gain >= 0:
            self.washes.sold_at_a_loss(OpenLoss(sale, sale.ticker, sale.shares, -gain, is_settled))

    def _year_amount(self, balance: Balance, each: Transaction) -> None:
        """`ticker` names the amount, and `acquired` is the first day of its year."""
        year = as_date(each.date if each.acquired is None else each.acquired).year
        balance.years.state(year, each.ticker, each.amount)

    def _corporate_action(self, balance: Balance, each: Transaction) -> None:
        holders = list(self.balances.values()) if each.account == EVERY_ACCOUNT else [balance]
        for holder in holders:
            if not self._actions.is_repeat(each, holder.name):
                self._act_on(holder, self._actions.on_the_cost_left(each, holder.name))
            elif each.ticker in holder.lots and (cause := self._actions.doubt(each, holder.name)):
                self.mismatches.append(Mismatch(each._replace(account=holder.name), cause))
        if each.type == "split" and not self._actions.is_repeat(each, WHOLE_OWNER):
            self.washes.scale(each.ticker, each.ratio)
        if each.type == "rename":
            self.washes.rename(each.ticker, each.new_ticker)
        if each.type in CHANGE_SHARES:
            self._actions.record(each, each.account, WHOLE_OWNER)

    def _act_on(self, balance: Balance, action: Transaction) -> None:
        is_held = action.ticker in balance.lots
        if action.type == "return_of_capital" and (is_held or action.amount):
            self._actions.record(action, balance.name)
        if not is_held:
            if action.amount:
                self._paid_after_sale(balance, action)
            return
        if action.cost_share >= 1:
            cause = "moves all of the cost, with that day's other spin-offs"
            self.mismatches.append(Mismatch(action._replace(account=balance.name), cause))
            return
        for realised in ACTIONS[action.type](balance, action):
            balance.cash += realised.proceeds
            self._realise(balance, *realised)

    def _paid_after_sale(self, balance: Balance, payment: Transaction) -> None:
        """A return of capital on shares that have since been sold adds to that sale's gain."""
        balance.cash += payment.amount
        sale = next((s for s in reversed(balance.sales) if s.ticker == payment.ticker), None)
        if sale is None:
            self.mismatches.append(Mismatch(payment, "is for a stock that was never held"))
            return
        acquired = UNDATED if sale.acquired == UNDATED else sale.acquired + self.date - sale.date
        lot = Lot(balance.name, sale.ticker, sale.bought, acquired, 0.0, 0.0)
        self._realise(balance, lot, 0.0, payment.amount, payment.amount)

    def _taken(self, balance: Balance, each: Transaction, a_share: float) -> list[Lot]:
        """Take a sale's shares out of the lots. Any more than are held become a short lot."""
        lots, taken, left = balance.lots.get(each.ticker), [], each.shares
        if lots and lots[0].shares > 0:
            taken = balance.take(each.ticker, each.shares, named := _named(each))
            if each.lots and (date := _never_held(balance, named, taken)):
                cause = f"names a lot of {as_date(date)}, which the account never had"
                if each.refers_to:
                    cause += ". A fill names its order's lots, unless it has acquired or lots"
                self.mismatches.append(Mismatch(each, cause))
            for lot in taken:
                left -= lot.shares
                if each.acquired is not None and each.acquired not in (lot.bought, lot.acquired):
                    cause = f"takes more than the lot of {as_date(each.acquired)} holds"
                    self.mismatches.append(Mismatch(each, cause))
        if left > rounding_error(each.shares):
            opened = each.date if each.type == "sell" or each.acquired is None else each.acquired
            balance.add(Lot(balance.name, each.ticker, opened, opened, -left, -left * a_share))
            self.mismatches.append(Mismatch(each, OVERSOLD))
        return taken

    def _realise(
        self, balance: Balance, lot: Lot, shares: float, proceeds: float, gain: float
    ) -> None:
        date, acquired = self.date, lot.acquired
        is_long = date >= _long_term_from(self.tax.rules, acquired)
        sale = Sale(
            date, lot.account, lot.ticker, lot.bought, acquired, shares, proceeds, gain, is_long
        )
        balance.sales.append(sale)
        balance.years.add(as_date(date).year, is_long, gain)
        if gain < -_NO_LOSS * proceeds and balance.is_taxed and self._watches_washes:
            self._new_losses.append(sale)

    def _match_losses(self) -> None:
        self._new_losses.sort(key=lambda sale: sale.acquired)
        for sale in self._new_losses:
            self.washes.sold_at_a_loss(OpenLoss(sale, sale.ticker, sale.shares, -sale.gain))
        self._new_losses.clear()


def net_cash(transactions: Iterable[Transaction]) -> float:
    """Add up the amounts, in less out, of transactions that move nothing but cash."""
    return sum(CASH_SIGNS[each.type] * each.amount for each in transactions)


def _named(sale: Transaction) -> Sequence[NamedLot]:
    if sale.acquired is not None:
        unit_cost = None if sale.cost is None else sale.cost / sale.shares
        return [NamedLot(sale.shares, sale.acquired, unit_cost)]
    return named_lots(sale.lots) if sale.lots else ()


def _never_held(balance: Balance, named: Sequence[NamedLot], taken: Sequence[Lot]) -> int | None:
    """Return a named date that no lot has had. An order's earlier fills may have sold its lots."""
    dates, ticker = {each.date for each in named}, taken[0].ticker
    if all(lot.bought in dates or lot.acquired in dates for lot in taken):
        return None
    sold = [sale for sale in balance.sales if sale.ticker == ticker]
    had: list[Lot | Sale] = [*taken, *balance.lots.get(ticker, ()), *sold]
    return min(dates - {day for each in had for day in (each.bought, each.acquired)}, default=None)


@cache
def _long_term_from(rules: TaxRules, acquired: int) -> int:
    return UNDATED if acquired == UNDATED else day_number(rules.long_term_from(as_date(acquired)))


_RULES: dict[str, Callable[[Ledger, Balance, Transaction], None]] = {
    **dict.fromkeys(CASH_SIGNS, Ledger._cash),
    **dict.fromkeys(ACTIONS, Ledger._corporate_action),
    "buy": Ledger._buy,
    "sell": Ledger._sell,
    "cash_in_lieu": Ledger._cash_in_lieu,
    "transfer_in": Ledger._transfer_in,
    "transfer_out": Ledger._transfer_out,
    "reinvestment": Ledger._reinvestment,
    "reported_buy": Ledger._reported_buy,
    "reported_sale": Ledger._reported_sale,
    "reported_wash": Ledger._reported_sale,
    "year_amount": Ledger._year_amount,
}
