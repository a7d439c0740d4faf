"""A broker's history or closed lots, as entries whose meaning the profile gives."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cache
from math import isfinite, isinf, isnan, nan

from hilotrack.core.assets import DERIVATIVE, SHARES, is_money_fund
from hilotrack.core.collector import collector_paused
from hilotrack.core.errors import InputError, UnknownLayout
from hilotrack.importers.brokers import drafts
from hilotrack.importers.brokers.files import BrokerFile
from hilotrack.importers.brokers.layouts import Layout, Line, Skipped
from hilotrack.importers.tables.names import says
from hilotrack.importers.tables.rows import is_total

TRADES = ("buy", "sell", "vest")
_CANCELS = {"cancel": TRADES, "cancel_buy": ("buy", "vest"), "cancel_sell": ("sell",)}
_INCOME = ("dividend", "interest")
_UNLISTED_FEE = 50.0  # some brokers give the amount after a commission that has no column


@dataclass(slots=True)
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
    is_cancelled: bool = False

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
        if line.is_in_two_currencies:
            return nan
        stated = line.gain if isfinite(line.gain) else line.term_gain
        worked_out = line.proceeds - line.cost if line.cost >= 0 else nan
        if (disallowed := abs(line.disallowed)) > 0 and isfinite(disallowed):
            is_added_back = disallowed > 0.005 - stated
            stated = worked_out if isfinite(worked_out) else stated - disallowed * is_added_back
        return next(filter(isfinite, (stated, worked_out)), nan)


@collector_paused()
def entries_in(file: BrokerFile, date_of_all: date | None = None) -> list[Entry]:
    """Return the rows of every table of transactions, with cancelled trades marked."""
    kinds = ("history", "closed lots") if file.has("history", "closed lots") else ("history", "")
    if not (layouts := file.layouts(*kinds)):
        raise InputError(
            f"{file.name} has no table of trades. Export the account's history or its closed lots."
        )
    titles_name_accounts = len({each.section.account for each in layouts}) > 1
    entries = []
    for layout in layouts:
        account = layout.section.account if titles_name_accounts else ""
        entries += _entries(layout, file.skipped, account, date_of_all)
    _cancel(entries)
    return entries


def _entries(
    layout: Layout, skipped: list[Skipped], account: str, date_of_all: date | None
) -> list[Entry]:
    if not (layout.has("traded", "sold") or date_of_all):
        raise drafts.lacking_column(layout, "date")
    lines, meaning = layout.lines(skipped), cache(layout.profile.meaning)
    usual = _usual_action(layout, lines)
    drafts.refuse_doubtful_columns(layout)
    entries: list[Entry] = []
    for line in lines:
        shares = line.filled if layout.has("filled") else line.shares
        day = line.sold or line.traded or date_of_all
        if reason := _reason_to_skip(layout, line, shares, day):
            skipped.append(Skipped(layout.where(line), reason))
            continue
        amount = line.amount if not isnan(line.amount) else line.proceeds
        is_priced = bool(line.ticker) and line.quote != 1 and not is_money_fund(line.ticker)
        action = usual or meaning(line.side)
        entry = Entry(
            *(layout, line, line.account or line.account_name or account, day, action),
            *(line.ticker.strip("-"), layout.asset(line, is_priced), shares, amount),
        )
        _settle_action(entry)
        if entry.action and (cause := _fault(entry)):
            entry.fault = entry.refused(cause)
        entries.append(entry)
    strange = [entry for entry in entries if not entry.action]
    words = {entry.line.side: "an action" for entry in strange if entry.has_effect}
    draft = drafts.draft(layout, words) if words else ()
    for entry in strange:
        cause = f"{entry.line.side[:60]!r} is neither a purchase nor a sale, nor any known action"
        entry.fault = UnknownLayout(str(entry.refused(cause)), *draft)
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
    has_numbers = isfinite(shares) or isfinite(line.amount) or isfinite(line.proceeds)
    if not (day or has_numbers):
        return "a heading or a remark"
    is_a_total = not day and (is_total(line.first) or is_total(line.ticker))
    if is_a_total or (line.level and says(line.level, "repeated")):
        return "a total, or a trade once more"
    if layout.has("filled"):
        is_unfilled = shares == 0 or (isnan(shares) and not says(line.status, "executed"))
    else:
        is_unfilled = says(line.status, "unexecuted")
    if is_unfilled:
        return "an order that was not filled"
    if not day and layout.has("sold") and line.acquired and not layout.written(line, "sold"):
        return "a lot that is still open"
    return ""


def _settle_action(entry: Entry) -> None:
    """Apply what a row's other cells say of its action."""
    line = entry.line
    codes = map(entry.layout.profile.meaning, line.codes.split(";") if line.codes else ())
    if "cancel" in codes and entry.action not in _CANCELS:
        entry.action = "cancel"
    elif entry.action == "trade":
        entry.action = "sell" if entry.shares < 0 else "buy"
    elif entry.action in ("long", "short"):  # this is what is held, and not what was done
        entry.action = ""
    elif entry.action == "not_shares" and entry.asset == SHARES:
        entry.asset = DERIVATIVE
    elif entry.action in _INCOME and entry.shares > 0:
        is_reinvested = entry.amount < 0 or "reinv" in line.description.lower()
        entry.action = "buy" if is_reinvested else entry.action


def _fault(entry: Entry) -> str:
    layout, line, ticker = entry.layout, entry.line, entry.ticker
    if not entry.date and entry.action != "nothing":
        cell = layout.written(line, "sold") or layout.written(line, "traded")
        return f"{cell[:40]!r} is not a date. Write it like 2024-01-31"
    if entry.action in _INCOME and entry.shares > 0 and not entry.amount >= 0:
        return f"a dividend has shares of {ticker} and no amount. If it bought them, write buy"
    if entry.asset != SHARES or entry.action not in (*TRADES, *_CANCELS):
        return ""
    if not ticker:
        return "a trade has no ticker. Fill it in, or remove the row"
    if isnan(entry.shares) or isinf(entry.shares) or (not entry.shares and abs(entry.amount) > 0):
        return f"{ticker} has no quantity that is a number. Fill it in, or remove the row"
    if entry.action in _CANCELS:
        return ""
    if entry.action != "sell" and entry.shares < 0:
        return f"a purchase of {ticker} is negative. Write sell, or cancel if it undoes a purchase"
    if not layout.has("filled") and not says(line.status, "executed"):
        return (
            f"an order for {ticker} has the status {line.status[:40]!r}, and the file does not say "
            "how many shares were filled. Add a column filled, or remove the row"
        )
    if layout.has("filled"):  # the amount may be that of the whole order
        return ""
    fees = _UNLISTED_FEE + (abs(line.fee) if isfinite(line.fee) else 0)
    return line.disagreement(entry.amount or nan, fees)


def _cancel(entries: list[Entry]) -> None:
    """Mark the trade that each cancellation undoes: the latest like it, up to its own date."""
    cancellations = [each for each in entries if each.action in _CANCELS and not each.fault]
    trades = defaultdict(list)
    for each in entries if cancellations else ():
        if each.action in TRADES and each.date:
            trades[each.account, each.ticker, abs(each.shares)].append(each)
    for undo in cancellations:
        fitting = [
            each
            for each in trades[undo.account, undo.ticker, abs(undo.shares)]
            if not each.is_cancelled and each.action in _CANCELS[undo.action]
            if (each.date or date.min) <= (undo.date or date.min)
            if not abs(each.line.quote - undo.line.quote) > 0.005
        ]
        if len({each.action == "sell" for each in fitting}) == 1:
            max(fitting, key=lambda each: each.date or date.min).is_cancelled = True
        elif undo.asset == SHARES:
            undo.fault = undo.refused(
                f"it cancels a trade of {abs(undo.shares):,.10g} {undo.ticker}, and the file does "
                "not show which. Export a longer history, or remove both rows"
            )
