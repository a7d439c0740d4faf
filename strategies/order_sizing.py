"""From weights to one day's orders, which keep to the requirements that the weights meet."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hilotrack.accounts.orders import Orders, check_size, fractional_orders
from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.core.errors import InputError
from hilotrack.portfolio.costs import Tariff, cents
from hilotrack.portfolio.priorities import Priority, Requirement, allowed_range, tiers
from hilotrack.portfolio.repair import CASH, Repair, Tier
from hilotrack.portfolio.rounding import Positions, round_trades
from hilotrack.portfolio.rules import Invested, RealisedGain, Shorted
from hilotrack.strategies.situation import Situation

_COVARIANCE_DAYS = 250
_OWN_RISK_SHARE = 0.1
_IDLE_SHARE = 0.001
_HALF_A_CENT = 0.005
_NEGLIGIBLE = 1e-6
"""Of the account: a solver's tolerance, and far below the precision of any limit."""
_AFTER_FEES = (Priority.POSITIONS, Priority.BANDS)


def size_orders(
    situation: Situation, weights: Floats, required: Sequence[Requirement], left_alone: Bools | None
) -> tuple[Ints, Orders]:
    """Return the stocks that may be traded, and their orders. One without a price is not."""
    state = situation.state
    stocks = (np.logical_or(weights, state.shares) & situation.priced).nonzero()[0]
    if not state.worth:
        return stocks[:0], Orders(*np.zeros((3, 0)))
    if state.fractional:  # without rounding, the limits on holdings hold as they are
        required = [each for each in required if each.priority <= Priority.GAIN_BUDGET]
    achieved = [_as_achieved(each, weights) for each in required]
    bounds = _bounds(situation, weights, stocks, achieved, Priority.WASH_SALE)
    if left_alone is not None:
        if state.fractional:  # shorts shrink with the fees, which would else lift them past a cap
            left_alone = left_alone & (weights > 0)
        bounds[:, left_alone[stocks]] = 0
    tariff = situation.terms.tariff(state.history, stocks, state.day)
    if not state.fractional:
        return stocks, _WholeLots(situation, weights, stocks, achieved, tariff).orders(bounds)
    if any(isinstance(each.rule, RealisedGain) for each in required):
        # The fees then come out of the purchases, and not out of further sales.
        planned = (situation.held - weights)[stocks].clip(0) * situation.base
        bounds[0] = np.where(weights[stocks] == 0, bounds[0], np.minimum(bounds[0], planned))
    shares, prices = state.shares[stocks], state.history.quotes[:, state.day][stocks]
    money = state.worth, float(state.cash), 1.0 - float(np.add.reduce(weights))
    rates = tariff.rates_on(-1.0), tariff.rates_on(1.0)
    orders = fractional_orders(weights[stocks], shares, prices, *rates, bounds, *money)
    return stocks, Orders(*orders)


def _as_achieved(requirement: Requirement, weights: Floats) -> Requirement:
    """Relax a requirement that the weights could not meet.

    A rule on tax or on the count is held at what they achieve. Any other is left out, since no
    rounding would meet it either.
    """
    priority = requirement.priority
    if priority.is_fixed or priority == Priority.PURCHASES:
        return requirement
    margin = 0.0 if Priority.WASH_SALE <= priority <= Priority.COUNT else np.inf
    return requirement._replace(rule=requirement.rule.relaxed_for(weights, margin, _NEGLIGIBLE))


def _bounds(
    situation: Situation,
    weights: Floats,
    stocks: Ints,
    required: Sequence[Requirement],
    lowest_on_sales: Priority,
) -> Floats:
    """Return the most value that may be sold of each stock, and below that the most bought."""
    bounds = np.empty((2, len(stocks)))
    bounds.fill(np.inf)
    if not required:
        return bounds
    held, count = situation.held[stocks], len(weights)
    on_trades = [each for each in required if each.priority != Priority.EXCLUSION]
    on_sales = [each for each in on_trades if each.priority <= lowest_on_sales]
    on_purchases = [each for each in on_trades if each.priority <= Priority.PURCHASES]
    lower = allowed_range(on_sales, count)[0][stocks]
    upper = allowed_range(on_purchases, count)[1][stocks]
    may_close = (lower <= 0) & (held > 0) & (weights[stocks] >= 0)
    bounds[0] = np.where(may_close, np.inf, (held - lower).clip(0) * situation.base)
    bounds[1] = (upper - held).clip(0) * situation.base
    return bounds


class _WholeLots:
    """Rounds the trades together, and then mends what the rounding broke."""

    def __init__(
        self,
        situation: Situation,
        weights: Floats,
        stocks: Ints,
        required: Sequence[Requirement],
        tariff: Tariff,
    ) -> None:
        self._situation, self._weights, self._stocks = situation, weights, stocks
        self._required, self._tariff, self._terms = required, tariff, situation.terms
        self._spendable = cents(situation.state.cash) - cents(situation.terms.cash_buffer)

    def orders(self, bounds: Floats) -> Orders:
        """Return the orders. `bounds` are those within which the rounding starts."""
        situation, terms, tariff = self._situation, self._terms, self._tariff
        positions, day = self._positions(bounds), situation.day
        returns = situation.history.returns[
            self._stocks, max(day - _COVARIANCE_DAYS, 0) + 1 : day + 1
        ]
        covariance = returns @ returns.T
        covariance += np.diag(_OWN_RISK_SHARE * covariance.diagonal() + 1e-12)
        trades: Floats = np.zeros(0)
        if len(self._stocks):
            trades = round_trades(positions, covariance, self._spendable, terms, tariff)
            if self._required or not self._is_affordable(trades, positions):
                trades = self._mended(trades, positions, covariance)
        values, fees = tariff.bill(trades, positions.prices)
        self._refuse_unpaid(values.sum() + fees.sum())
        return Orders(trades, values / 100, fees / 100)

    def _positions(self, bounds: Floats) -> Positions:
        situation, terms, stocks = self._situation, self._terms, self._stocks
        state, weights = situation.state, self._weights[stocks]
        tickers = state.history.names[stocks].tolist()
        limits = [each for each in self._required if each.priority == Priority.POSITIONS]
        ceilings = allowed_range(limits, len(self._weights))[1][stocks]
        positions = Positions(
            shares=state.shares[stocks],
            prices=state.history.quotes[:, state.day][stocks],
            lots=terms.lots_of(state.history, stocks),
            targets=weights * max(state.worth - terms.cash_buffer, 0),
            ceilings=ceilings * situation.base,
            most_sold=bounds[0],
            most_bought=bounds[1],
        )
        if situation.mode == "rebalance" and not state.shares.any():
            # A low exposure is a passing state, and does not make the account too small.
            full = positions.targets / (min(np.abs(weights).sum(), 1) or 1.0)
            try:
                check_size(
                    positions._replace(targets=full), tickers, state.worth, terms, self._tariff
                )
            except InputError as error:
                raise InputError(f"On {situation.date:%Y-%m-%d}, {error}") from None
        # The ceilings are to hold on what is left after the fees.
        wanted = positions.targets / positions.prices - positions.shares
        fees = self._tariff.bill(wanted, positions.prices)[1].sum() / 100
        return positions._replace(
            ceilings=positions.ceilings * max(1 - 2 * fees / situation.base, 0.5)
        )

    def _mended(self, trades: Floats, positions: Positions, covariance: Floats) -> Floats:
        situation, stocks = self._situation, self._stocks
        sales, purchases = _bounds(
            situation, self._weights, stocks, self._required, Priority.STRATEGY
        )
        positions = positions._replace(most_sold=sales, most_bought=purchases)
        money = situation.held, situation.base, self._spendable
        repair = Repair(positions, stocks, *money, covariance, self._terms, self._tariff)
        on_tax, on_holdings = self._tiers(self._least_invested(trades, positions))
        # No bound on a single order can cap the shorts, which must never pay for anything else.
        shorts = [r for _, p, r in self._required if p.is_fixed and isinstance(r, Shorted)]
        first = [Tier(shorts, is_fixed=True)] if shorts else []
        if on_tax or on_holdings:  # with cash left for later, most steps change one order
            trades = repair.mended(trades, [*on_tax, *on_holdings])
        # Smaller purchases can usually pay for smaller sales. Only if not does tax give way.
        for order in ([*on_tax, CASH, *on_holdings], [CASH, *on_tax, *on_holdings]):
            if not self._is_affordable(trades, positions):
                trades = repair.mended(trades, [*first, *order])
        return trades

    def _least_invested(self, trades: Floats, positions: Positions) -> Invested:
        """Keep a repair from leaving much more cash idle than the rounding did."""
        dearest_lot = (positions.lots * positions.prices).max()
        invested = (positions.shares + trades) @ positions.prices - dearest_lot
        unpriced = self._situation.held.sum() - self._situation.held[self._stocks].sum()
        return Invested(least=invested / self._situation.base + unpriced - _IDLE_SHARE)

    def _tiers(self, invested: Invested) -> tuple[list[Tier], list[Tier]]:
        """Return the rules to repair, in two lists: those that are above level 5, and the rest."""
        on_tax, on_holdings = [], []
        half_a_cent = _HALF_A_CENT / self._situation.base
        for priority, rules in tiers(self._required):
            if priority.is_fixed or priority in (Priority.PAYMENT, Priority.NO_NEW_BREACH):
                continue
            if priority == Priority.INVESTED:
                rules = [invested]
            elif priority == Priority.GAIN_BUDGET:
                rules = [
                    replace(r, per_sale=half_a_cent) for r in rules if isinstance(r, RealisedGain)
                ]
            if priority < Priority.COUNT:
                on_tax.append(Tier(rules))
            else:
                on_holdings.append(Tier(rules, _NEGLIGIBLE, priority in _AFTER_FEES))
        return on_tax, on_holdings

    def _is_affordable(self, trades: Floats, positions: Positions) -> bool:
        return bool(np.sum(self._tariff.bill(trades, positions.prices)) <= self._spendable)

    def _refuse_unpaid(self, outlay: float) -> None:
        """Only the buffer may stay short, and only if nothing is withdrawn."""
        situation = self._situation
        may_spend = self._spendable if situation.request.withdraw else cents(situation.state.cash)
        if outlay > may_spend and situation.mode != "liquidate":
            raise InputError(
                f"On {situation.date:%Y-%m-%d}, selling all that can be sold does not raise the "
                f"{-self._spendable / 100:,.2f} that cash is short by. Withdraw less, or lower the "
                "buffer."
            )
