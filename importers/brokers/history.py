"""A broker's history or closed lots, as entries whose meaning the profile gives."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from math import isfinite, isnan, nan

from hilotrack.core.assets import DERIVATIVE, SHARES, is_money_fund
from hilotrack.core.errors import InputError, UnknownLayout
from hilotrack.importers.brokers import drafts
from hilotrack.importers.brokers.files import BrokerFile
from hilotrack.importers.brokers.layouts import Layout, Line
from hilotrack.importers.tables.names import says
from hilotrack.importers.tables.rows import is_total

TRADES = ("buy", "sell", "vest")
CANCELS = {"cancel": TRADES, "cancel_buy": ("buy", "vest"), "cancel_sell": ("sell",)}
_OF_MONEY = ("dividend", "interest", "deposit", "withdrawal", "fee")
_UNLISTED_FEE = 50.0  # some brokers give the amount after a commission that has no column


@dataclass(slots=True, eq=False)
class Entry:
    """One row. Its `action` is one of a profile's meanings, or "" if its word has none."""

    layout: Layout
    line: Line
    account: str
    date: date | None
    action: str
    ticker: str
    asset: str
    shares: float
    """With its sign, if the file gives one."""
    amount: float
    fault: InputError | None = None
    cancelled_by: "Entry | None" = None

    def refused(self, cause: str) -> InputError:
        """Build the error for this row."""
        return InputError(self.layout.worded(self.line, cause))

    @property
    def has_effect(self) -> bool:
        """Whether it moves any shares or money."""
        return abs(self.shares) > 0 or abs(self.amount) > 0

    @property
    def gain(self) -> float:
        """A sale's result before any wash sale, or NaN. A broker may add a washed loss back."""
        line = self.line
        stated = line.gain if isfinite(line.gain) else line.term_gain
        worked_out = line.proceeds - line.cost if line.cost >= 0 else nan
        if (disallowed := abs(line.disallowed)) > 0 and isfinite(disallowed):
            is_added_back = disallowed > 0.005 - stated
            stated = worked_out if isfinite(worked_out) else stated - disallowed * is_added_back
        gain = stated if isfinite(stated) else worked_out
        return gain if isfinite(gain) and not line.is_in_two_currencies else nan


def entries_in(files: Sequence[BrokerFile]) -> list[Entry]:
    """Return the rows of every table of transactions, each once, with cancelled trades marked."""
    tables = []
    for file in files:
        kinds = (
            ("history", "closed lots") if file.has("history", "closed lots") else ("history", "")
        )
        if not (layouts := file.layouts(*kinds)):
            raise InputError(f"{file.name} has no table of trades or of closed lots.")
        has_accounts = len({each.section.account for each in layouts} - {""}) > 1
        tables += [
            _entries(e, e.section.account if has_accounts else "", file.date) for e in layouts
        ]
    entries = tables[0] if len(tables) == 1 else list(_once(tables))
    _cancel(entries)
    return entries


def _entries(layout: Layout, account: str, date_of_all: date | None) -> list[Entry]:
    if not (layout.has("traded", "sold") or date_of_all):
        raise drafts.lacking_column(layout, "date")
    lines, meaning, entries = layout.lines(), cache(layout.profile.meaning), []
    usual, is_of_orders = _usual_action(layout, lines), layout.has("filled")
    drafts.refuse_doubtful_columns(layout)
    for line in lines:
        shares = line.filled if is_of_orders else line.shares
        action, day = usual or meaning(line.side), line.sold or line.traded or date_of_all
        if not day and line.acquired and layout.has("sold") and not layout.written(line, "sold"):
            action, day = "buy", line.acquired  # a lot that is still open
        if (line.status or line.level or is_of_orders or not day) and (
            reason := _reason_to_skip(layout, line, shares, day)
        ):
            layout.skip(line, reason)
            continue
        ticker, amount = (
            line.ticker.strip("-"),
            line.proceeds if isnan(line.amount) else line.amount,
        )
        is_priced = line.quote != 1 and bool(ticker) and not is_money_fund(ticker)
        owner, asset = line.account or line.account_name or account, layout.asset(line, is_priced)
        entries.append(
            entry := Entry(layout, line, owner, day, action, ticker, asset, shares, amount)
        )
        if line.codes or action not in TRADES:
            _settle_action(entry)
        if entry.action and (cause := _fault(entry, is_of_orders)):
            entry.fault = entry.refused(cause)
    strange = [entry for entry in entries if not entry.action]
    words = {entry.line.side: "an action" for entry in strange if entry.has_effect}
    draft = drafts.draft(layout, words) if words else ()
    for entry in strange:
        cause = f"{entry.line.side[:60]!r} is neither a purchase nor a sale, nor any known action"
        entry.fault = UnknownLayout(layout.worded(entry.line, cause), *draft)
    return entries


def _usual_action(layout: Layout, lines: list[Line]) -> str:
    """Return the action of every row, in a table that has no column for it."""
    if layout.has("side"):
        return ""
    if layout.profile.action:
        return layout.profile.action
    has_results = layout.has("acquired") and layout.has("gain", "proceeds")
    if layout.kind == "closed lots" or layout.has("sold") or has_results:
        return "sell"
    if not lines or any(line.shares < 0 for line in lines):
        return "trade"
    raise drafts.lacking_column(layout, "side")


def _reason_to_skip(layout: Layout, line: Line, shares: float, day: date | None) -> str:
    if not (day or isfinite(shares) or isfinite(line.amount) or isfinite(line.proceeds)):
        return "a heading or a remark"
    if says(line.level, "repeated") or (
        not day and (is_total(line.first) or is_total(line.ticker))
    ):
        return "a total, or a trade once more"
    has_none = shares == 0 or (isnan(shares) and says(line.status, "unfinished"))
    if (layout.has("filled") and has_none) or says(line.status, "unexecuted"):
        return "an order that was not filled"
    return ""


def _settle_action(entry: Entry) -> None:
    """Apply what a row's other cells say of its action."""
    line, action = entry.line, entry.action
    codes = map(entry.layout.profile.meaning, line.codes.split(";") if line.codes else ())
    if "cancel" in codes and action not in CANCELS:
        entry.action = "cancel"
    elif action == "trade":
        entry.action = "sell" if entry.shares < 0 else "buy"
    elif action in ("long", "short"):  # this is what is held, and not what was done
        entry.action = ""
    elif action == "not_shares" and entry.asset == SHARES:
        if not entry.ticker or any(map(str.isdigit, entry.ticker)):
            entry.asset = DERIVATIVE
        else:  # it is a stock that is redeemed, or delivered for an option
            entry.action = "" if line.quote > 0 else "corporate"
    elif action in ("dividend", "interest") and entry.shares > 0:
        cells = (entry.layout.cell(line.row, place) for place in entry.layout.labels)
        is_reinvested = entry.amount < 0 or any(says(cell, "reinvested") for cell in cells)
        entry.action = "buy" if is_reinvested else action
    elif action in ("deposit", "withdrawal") and entry.ticker and abs(entry.shares) > 0:
        is_bought = action == "deposit" and line.quote > 0  # as in a retirement plan
        entry.action = (
            "vest" if is_bought else "transfer_in" if action == "deposit" else "transfer_out"
        )


def _fault(entry: Entry, is_of_orders: bool) -> str:
    layout, line, ticker, action = entry.layout, entry.line, entry.ticker, entry.action
    if not entry.date and action != "nothing":
        cell = layout.written(line, "sold") or layout.written(line, "traded")
        return f"{cell[:40]!r} is not a date. Write it like 2024-01-31"
    if entry.asset != SHARES:
        return ""
    if (
        action in _OF_MONEY
        and abs(entry.shares) > 0
        and ticker
        and (isnan(entry.amount) or action == "fee")
    ):
        return f"its {action} has shares of {ticker}. If they were traded, write buy or sell"
    if action not in TRADES and action not in CANCELS:
        return ""
    if not ticker:
        return "a trade has no ticker. Fill it in, or remove the row"
    if not isfinite(entry.shares) or (not entry.shares and abs(entry.amount) > 0):
        return f"{ticker} has no quantity that is a number. Fill it in, or remove the row"
    if action in CANCELS:
        return ""
    if action != "sell" and entry.shares < 0:
        return f"a purchase of {ticker} is negative. Write sell, or cancel if it undoes a purchase"
    if is_of_orders:  # its amount may be that of the whole order
        return ""
    if line.status and not says(line.status, "executed"):
        return (
            f"an order for {ticker} has the status {line.status[:40]!r}, and the file does not say "
            "how many shares were filled. Add a column filled, or remove the row"
        )
    fees = _UNLISTED_FEE + (abs(line.fee) if isfinite(line.fee) else 0)
    return line.disagreement(entry.amount, fees) if abs(entry.amount) > 0 else ""


def _once(tables: list[list[Entry]]) -> Iterator[Entry]:
    """Keep, of an account's rows of one kind in a stock on a day, the table that says most.

    Tables that differ in their sum are of different trades.
    """
    groups: dict[object, dict[tuple[int, str], list[Entry]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for place, table in enumerate(tables):
        for each in table:
            side = "buy" if each.action == "vest" else each.action
            groups[each.date, each.ticker, side][place, each.account].append(each)
    for lists in groups.values():
        named, best = {account for _, account in lists if account}, {}
        for own in sorted(lists.values(), key=_knowledge):
            owner = next(iter(named)) if len(named) == 1 else own[0].account
            sizes = (abs(e.shares) if abs(e.shares) > 0 else abs(e.amount) for e in own)
            best[owner, round(sum(sizes), 4)] = own
        for own in best.values():
            yield from own


def _knowledge(own: list[Entry]) -> tuple[bool, ...]:
    is_sound, has_gains = not any(e.fault for e in own), all(isfinite(e.gain) for e in own)
    return is_sound, has_gains, bool(own[0].account)


def _cancel(entries: list[Entry]) -> None:
    """Mark the trade that each cancellation undoes: the latest like it, up to its own date."""
    cancellations = [each for each in entries if each.action in CANCELS and not each.fault]
    trades = defaultdict(list)
    for each in entries if cancellations else ():
        if each.action in TRADES and each.date:
            trades[each.account, each.ticker, abs(each.shares)].append(each)
    for undo in cancellations:
        fitting = [
            each
            for each in trades[undo.account, undo.ticker, abs(undo.shares)]
            if not each.cancelled_by and each.action in CANCELS[undo.action]
            if (each.date or date.min) <= (undo.date or date.min)
            if not abs(each.line.quote - undo.line.quote) > 0.005
        ]
        if len({each.action == "sell" for each in fitting}) == 1:
            max(fitting, key=lambda each: each.date or date.min).cancelled_by = undo
        elif undo.asset == SHARES:
            undo.fault = undo.refused(
                f"it cancels a trade of {abs(undo.shares):,.10g} {undo.ticker}, and the file does "
                "not show which. Export a history that has that trade too"
            )
