"""What a user's strategy may see of its account."""

import pandas as pd

from hilotrack.accounts.state import AccountState


class AccountView:
    """An account at the close of the decision date. Nothing here can change it."""

    def __init__(self, state: AccountState) -> None:
        self._state = state

    @property
    def value(self) -> float:
        """The value of the stocks and the cash."""
        return self._state.worth

    @property
    def cash(self) -> float:
        """The cash, after any deposit or withdrawal."""
        return self._state.cash

    @property
    def shares(self) -> pd.Series:
        """The shares held, by ticker."""
        held = self._state.shares.nonzero()[0]
        return pd.Series(self._state.shares[held], self._state.history.tickers[held])

    @property
    def lots(self) -> pd.DataFrame:
        """The open lots: ticker, acquired, shares, and their whole cost. NaT and NaN if unknown."""
        return self._state.open_lots()
