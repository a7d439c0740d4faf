"""Three years of monthly commands, against a broker that keeps its own books in decimals."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

import hilotrack as ht

MONTHS, STOCKS = 36, 12
TWINS = {"A18": "none", "A19": "us"}
"""Accounts whose orders are filled in full at the close, as in a backtest, by their tax."""
ACCOUNTS = [f"A{number:02}" for number in range(20)]


def cents(amount):
    return Decimal(f"{amount:.2f}")


class World:
    """Prices as they were traded, with one corporate action of each kind."""

    def __init__(self, close, dividends, index):
        self.close, self.dividends, self.index = close.copy(), dividends.copy(), index
        dates = close.index.to_series()
        self.month_ends = dates[255:].groupby(dates.dt.to_period("M")).max().tolist()[: MONTHS + 1]
        self.split, self.renamed, self.parent, self.target, self.acquirer = close.columns[:5]
        days = [dates.searchsorted(self.month_ends[month]) + 10 for month in (3, 8, 13, 18)]
        self.days = dict(
            zip(["split", "rename", "spin_off", "merger"], dates.iloc[days], strict=True)
        )
        for table in (self.close, self.dividends):
            table.loc[self.days["split"] :, self.split] /= 4
            table.loc[self.days["spin_off"] :, self.parent] *= 0.8
        spun_off = close[self.parent][self.days["spin_off"] :]
        self.close["CHILD"] = 0.4 * spun_off.iloc[0] * index / index[spun_off.index[0]]
        self.close.loc[: dates.iloc[days[2] - 1], "CHILD"] = np.nan
        self.close.loc[self.days["merger"] :, self.target] = np.nan
        self.close = self.close.round(2)

    def price(self, ticker, date):
        return self.close.at[date, self.renamed if ticker == "NEW" else ticker]

    def name(self, ticker, date):
        return "NEW" if ticker == self.renamed and date >= self.days["rename"] else ticker

    def write_prices(self, folder, date):
        """Write what a vendor has on a date. It shows a spin-off as a payout."""
        payouts, day = self.dividends.copy(), self.days["spin_off"]
        payouts.loc[day, self.parent] += self.close.at[day, self.parent] / 4
        table = pd.DataFrame({"close": self.close.stack(), "dividend": payouts.stack(), "split": 1})
        table.loc[(self.days["split"], self.split), "split"] = 4
        table = table.rename_axis(["date", "ticker"]).reset_index().dropna(subset="close")
        table["ticker"] = table["ticker"].replace(self.renamed, self.name(self.renamed, date))
        folder.mkdir(exist_ok=True)
        table[table["date"] <= date].to_parquet(folder / "prices.parquet")
        self.index[:date].rename("close").rename_axis("date").to_csv(folder / "index.csv")


@dataclass
class Lot:
    acquired: str
    shares: float
    cost: float


class Broker:
    def __init__(self, world):
        self.world, self.history = world, []
        self.cash, self.filled = defaultdict(Decimal), Counter()
        self.lots = {account: defaultdict(list) for account in ACCOUNTS}

    def shares(self, account, ticker):
        return round(sum(lot.shares for lot in self.lots[account].get(ticker, ())), 8)

    def positions(self):
        rows = [(account, "CASH", "", cash, "") for account, cash in self.cash.items()]
        for account, held in self.lots.items():
            for ticker, lots in held.items():
                rows += [(account, ticker, e.acquired, e.shares, cents(e.cost)) for e in lots]
        return pd.DataFrame(rows, columns=["account", "ticker", "acquired", "shares", "cost"])

    def record(self, date, account, kind, **cells):
        self.history.append({"date": date, "account": account, "type": kind, **cells})

    def pay(self, date, account, kind, amount, **cells):
        self.cash[account] += -amount if kind in ("withdrawal", "fee") else amount
        self.record(date, account, kind, amount=amount, **cells)

    def fill(self, date, order, shares, fee):
        account, ticker, price = order.account, order.ticker, self.world.price(order.ticker, date)
        if order.side == "buy":
            shares = min(shares, int(float(self.cash[account] - fee) // price))
        if shares <= 0:
            return
        value = cents(shares * price)
        if order.side == "buy":
            self.lots[account][ticker].append(Lot(f"{date:%F}", shares, float(value + fee)))
        else:
            self.take(account, ticker, shares, order.lots, self.filled[order[1]])
            self.filled[order[1]] += shares
        self.cash[account] += (value if order.side == "sell" else -value) - fee
        self.record(date, account, order.side, ticker=ticker, shares=shares, price=price, fee=fee)

    def take(self, account, ticker, shares, named="", earlier=0):
        lots, wanted = self.lots[account][ticker], []
        for count, _, day, _, cost in map(str.split, filter(None, named.split("; "))):
            dated = [lot for lot in lots if lot.acquired == day]
            dated.sort(key=lambda lot: abs(lot.cost / lot.shares - float(cost)))
            wanted += [(lot, float(count) - earlier) for lot in dated[:1]]
            earlier = max(earlier - float(count), 0)  # an earlier fill took the first lots
        oldest_first = sorted(lots, key=lambda lot: lot.acquired)
        for lot, count in wanted + [(lot, np.inf) for lot in oldest_first]:
            if (part := min(count, shares, lot.shares)) > 0:
                lot.cost *= 1 - part / lot.shares
                lot.shares, shares = round(lot.shares - part, 8), round(shares - part, 8)
        assert shares == 0, f"{account} sells more {ticker} than it has"
        lots[:] = [lot for lot in lots if lot.shares]

    def open_day(self, date):
        """Apply the day's corporate actions, and pay its dividends."""
        for kind, day in self.world.days.items():
            if day == date:
                getattr(self, kind)(date)
        for ticker, a_share in self.world.dividends.loc[date].loc[lambda each: each > 0].items():
            ticker = self.world.name(ticker, date)
            for account in ACCOUNTS:
                if shares := self.shares(account, ticker):
                    self.pay(date, account, "dividend", cents(shares * a_share), ticker=ticker)

    def split(self, date):
        for account, held in self.lots.items():
            for lot in held[self.world.split]:
                lot.shares *= 4
            if held[self.world.split]:
                self.record(date, account, "split", ticker=self.world.split, ratio=4)

    def rename(self, date):
        for held in self.lots.values():
            held["NEW"] = held.pop(self.world.renamed, [])
        self.record(date, "", "rename", ticker=self.world.renamed, new_ticker="NEW")

    def spin_off(self, date):
        terms = {"new_ticker": "CHILD", "ratio": 0.5, "cost_share": 0.2}
        self.record(date, "", "spin_off", ticker=self.world.parent, **terms)
        for account, held in self.lots.items():
            for lot in held[self.world.parent]:
                held["CHILD"].append(Lot(lot.acquired, lot.shares / 2, 0.2 * lot.cost))
                lot.cost *= 0.8
            self.cash_in_lieu(date, account, "CHILD")

    def merger(self, date):
        old, new = self.world.target, self.world.acquirer
        ratio = round(self.world.close[old].dropna().iloc[-1] / self.world.price(new, date), 3)
        self.record(date, "", "merger", ticker=old, new_ticker=new, ratio=ratio)
        for account, held in self.lots.items():
            held[new] += [Lot(e.acquired, e.shares * ratio, e.cost) for e in held.pop(old, [])]
            self.cash_in_lieu(date, account, new)

    def cash_in_lieu(self, date, account, ticker):
        if fraction := round(self.shares(account, ticker) % 1, 8):
            self.take(account, ticker, fraction)
            amount = cents(fraction * self.world.price(ticker, date))
            self.pay(date, account, "cash_in_lieu", amount, ticker=ticker)


def open_accounts(world, broker, random):
    """Two accounts share each owner. All but the twins start with the stocks that will change."""
    rows, first = [], world.month_ends[0]
    for number, account in enumerate(ACCOUNTS):
        broker.cash[account] = Decimal(200_000)
        row = {"account": account, "stocks": STOCKS, "tax": TWINS.get(account)}
        if account in TWINS:
            avoided = f"{world.parent};{world.target};CHILD"
            rows.append(row | {"never_hold": avoided, "recent_trades": "none"})
            continue
        for ticker in world.close.columns[:4]:
            for years in (1, 3):
                day = first - pd.Timedelta(days=300 * years + world.close.columns.get_loc(ticker))
                shares = int(5000 / world.price(ticker, first) + random.integers(9))
                cost = round(5000 * random.uniform(0.2, 1.3), 2)
                broker.lots[account][ticker].append(Lot(f"{day:%F}", shares, cost))
        row |= {"owner": f"O{number // 2}", "tax": "us" if number % 4 else "none"}
        kept = ";".join(world.close.columns[:4]) if number % 3 == 0 else ""
        rows.append(row | {"recent_trades": "none" if number % 4 else "", "never_sell": kept})
    return pd.DataFrame(rows)


def run_years(world, folder, hilotrack):
    """Return the broker, and the flows by account and date."""
    random, broker, flows = np.random.default_rng(0), Broker(world), defaultdict(dict)
    book, prices = folder / "clients.book", folder / "prices"

    def written(table, name):
        table.to_csv(folder / name, index=False)
        return folder / name

    hilotrack("book", book, "accounts", written(open_accounts(world, broker, random), "a.csv"))
    positions = written(broker.positions(), "positions.csv")
    hilotrack("book", book, "add", positions, "--date", f"{world.month_ends[0]:%F}")

    for month, date in enumerate(world.month_ends[:-1]):
        asked = {a: int(random.integers(-8000, 8000)) for a in ACCOUNTS if random.random() < 0.2}
        asked = asked if month else {}
        rows = [(a, max(flow, 0), max(-flow, 0)) for a, flow in asked.items()]
        requests = pd.DataFrame(rows, columns=["account", "deposit", "withdraw"])
        given = ["--accounts", written(requests, "requests.csv")] if asked else []
        world.write_prices(prices, date)
        out = folder / f"{date:%F}"
        hilotrack(
            "rebalance", prices, "--book", book, "--as-of", f"{date:%F}", "--out", out, *given
        )

        days = world.close[date : world.month_ends[month + 1]].index
        orders = [*pd.read_csv(out / "all_orders.csv", keep_default_na=False).itertuples()]
        for account, flow in asked.items():
            flows[account][date] = flow
            if flow > 0:
                broker.pay(date, account, "deposit", cents(flow))
        for order in (each for each in orders if each.account in TWINS):
            broker.fill(date, order, order.shares, cents(order.fee))
        for place, day in enumerate(days[1:]):
            broker.open_day(day)
            for order in orders if place < 2 else ():
                if order.account not in TWINS:  # half today, and tomorrow the rest or a part of it
                    half, luck = order.shares // 2, random.choice([1, 1, 1, 0.5, 0])
                    shares = half if place == 0 else int(luck * (order.shares - half))
                    broker.fill(day, order, shares, Decimal(1))
            for account, flow in asked.items() if place == 2 else ():
                if flow < 0:
                    broker.pay(
                        date if account in TWINS else day, account, "withdrawal", cents(-flow)
                    )
        broker.pay(days[-1], ACCOUNTS[month % 18], "fee", Decimal("12.34"))

        history = pd.DataFrame(broker.history)  # each export overlaps the one before
        history = history[history["date"] >= world.month_ends[max(month - 1, 0)]]
        hilotrack("book", book, "add", written(history, "history.csv"))
        positions = written(broker.positions(), "positions.csv")
        hilotrack("book", book, "reconcile", positions, "--date", f"{days[-1]:%F}")
        cash = hilotrack("book", book, "show", "cash", "--csv").stdout.split()[1:]
        assert {a: Decimal(x) for a, x in (row.split(",") for row in cash)} == broker.cash
    return broker, flows


def check_years(world, folder, hilotrack):
    broker, flows = run_years(world, folder, hilotrack)
    book, history = ht.Book(folder / "clients.book"), pd.DataFrame(broker.history)
    assert len(Counter(history["type"])) == 11 and len(world.month_ends) == MONTHS + 1
    for ticker in ("NEW", world.split, world.parent):
        assert book.holdings("A03")[ticker] == broker.shares("A03", ticker) > 0
    orders = book.orders()
    assert ((orders["status"] == "expired") & (orders["filled"] > 0)).sum() > 50

    world.write_prices(folder / "prices", world.month_ends[-1])
    market, columns = ht.load(folder / "prices"), ["date", "ticker", "type", "shares"]
    for account, tax in TWINS.items():
        backtest = ht.track(
            market,
            stocks=STOCKS,
            tax=tax,
            never_hold=[world.parent, world.target, "CHILD"],
            capital=200_000,
            flows=flows[account],
            hold="month",
            lag=0,
            start=world.month_ends[0],
        )
        expected, real = (
            table[table["type"].isin(["buy", "sell"])][columns]
            .replace(world.renamed, "NEW")
            .sort_values(columns, ignore_index=True)
            for table in (backtest.tables()["transactions"], book.transactions(account))
        )
        assert len(real) > 3 * STOCKS
        pd.testing.assert_frame_equal(real, expected)
        statement = book.statement(market, account).summary()
        assert abs(statement["value_end"] - backtest.portfolio.final_value()) < 0.05
    return book


def test_twenty_accounts_reconcile_for_three_years(tmp_path, hilotrack):
    market = ht.simulate_market(stocks=30, days=1080, seed=2)
    close = market.close.dropna(axis=1)
    is_payday = (np.arange(len(close))[:, None] + np.arange(close.shape[1])) % 63 == 40
    dividends = (0.005 * close).round(2) * is_payday
    check_years(World(close, dividends, market.index["close"]), tmp_path, hilotrack)
