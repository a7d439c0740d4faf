"""An account's trades as columns, with an entry for each stock on each day."""

import numpy as np

from hilotrack.accounts.account import Account
from hilotrack.accounts.journal import Fills


class TradeLog:
    """An account's fills, an entry for each stock that was traded on each day."""

    def __init__(self, account: Account) -> None:
        self._history = account.history
        fills = [entry for entry in account.entries if isinstance(entry, Fills)]
        sizes = [len(each.stocks) for each in fills]

        def repeated(field: str, kind: type) -> np.ndarray:
            return np.array([getattr(each, field) for each in fills], kind).repeat(sizes)

        def joined(field: str, kind: type = float) -> np.ndarray:
            return np.concatenate([np.zeros(0, kind), *(getattr(each, field) for each in fills)])

        self.days, self.reasons = repeated("day", int), repeated("reason", object)
        self.worths, self.stocks = repeated("worth", float), joined("stocks", int)
        self.shares, self.values, self.fees = map(joined, ("shares", "values", "fees"))

    def table(self) -> dict[str, np.ndarray]:
        """Give the columns of `trades.csv`."""
        history, foreign = self._history, {}
        if history.fx is not None:
            rates = history.rates[self.stocks, self.days]
            foreign = {"currency": history.currencies[self.stocks], "rate": rates}
        return {
            "date": history.dates.to_numpy()[self.days],
            "ticker": history.names[self.stocks],
            "side": np.where(self.shares > 0, "buy", "sell"),
            "shares": np.abs(self.shares).round(8),
            "price": history.local_quotes[self.stocks, self.days],
            "value": np.abs(self.values),
            "fee": self.fees,
            "reason": self.reasons,
            **foreign,
        }
