"""Our costs beside cvxportfolio's simulator on the same trades: python research/costs_study.py DATA

It needs the extra `rivals`, and downloads nothing.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cvxportfolio as cvx
import numpy as np
import pandas as pd

import hilotrack as ht

CAPITAL, COST_BPS, IMPACT = 2e9, 5, 1.0


class Replay(cvx.policies.Policy):
    """Trades given amounts of money."""

    def __init__(self, amounts: pd.DataFrame) -> None:
        self.amounts = amounts

    def values_in_time(self, t, current_weights, current_portfolio_value, **_):
        trades = self.amounts.loc[t].reindex(current_weights.index, fill_value=0.0)
        trades.iloc[-1] = -trades.sum()
        return current_weights + trades / current_portfolio_value


def main(data: Path) -> None:
    """Print the total costs of both, their largest gap on a day, and what high costs do."""
    market = ht.load(data / "sp100")
    settings = {"capital": CAPITAL, "cost_bps": COST_BPS, "impact": IMPACT}
    trades = ht.track(market, stocks=60, start=2020, end=2021, **settings).trades
    signed = trades.assign(value=trades["value"].where(trades["side"] == "buy", -trades["value"]))
    amounts = signed.pivot(index="date", columns="ticker", values="value")
    amounts = amounts.reindex(market.dates).fillna(0.0)

    tickers = amounts.columns
    variances = (np.log(market.high / market.low) ** 2).rolling(21).mean() / (4 * np.log(2))
    volumes = (market.close * market.volume).rolling(21).median()
    cost = cvx.TransactionCost(a=COST_BPS / 1e4, b=IMPACT, sigma=variances[tickers] ** 0.5)
    with TemporaryDirectory() as cache:
        simulator = cvx.MarketSimulator(
            returns=market.returns()[tickers].shift(-1).assign(USDOLLAR=0.0).iloc[:-1],
            volumes=volumes[tickers].iloc[:-1],
            costs=[cost],
            min_history=pd.Timedelta(0),
            base_location=Path(cache),
        )
        theirs = simulator.backtest(
            Replay(amounts), trades["date"].min(), "2022-01-05", initial_value=CAPITAL
        ).costs["TransactionCost"]
    ours = trades.groupby("date")["fee"].sum()
    print(f"{len(trades)} trades cost {ours.sum():,.2f}; by cvxportfolio, {theirs.sum():,.2f}.")
    print(f"The largest gap on one day is {(ours - theirs).abs().max():.2f}.")

    for cost_bps in (0, 200):
        turnover = ht.track(market, stocks=60, cost_bps=cost_bps).summary()["turnover"]
        print(f"At {cost_bps} bp, 60 stocks trade {turnover:.1%} a year.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
