"""Mending rounded trades, a few lots at a time, until they meet the rules that their targets did.

Each step changes one order, or two, so as to lower the excess over the rules in their order of
priority. Among equal steps it takes the one that stays closest to the targets. Each step lowers
that ordered list of excesses, so the repair ends.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.portfolio.costs import Tariff, Trading
from hilotrack.portfolio.rounding import Positions, allowed_trades, fewest_lots
from hilotrack.portfolio.rules import Invested, Rule

_MULTIPLES = np.array([0.3, 1.05, 4, 16])
"""Of the largest excess: the sizes of step that are tried, beside one lot and two."""
_HELPERS, _PARTNERS = 40, 300
_NOISE = 1e-12


class Tier(NamedTuple):
    """Rules of one priority. An excess within `tolerance` is not worth a trade."""

    rules: Sequence[Rule]
    tolerance: float = 0.0
    after_fees: bool = False
    """Whether its weights are fractions of what the fees leave."""


CASH = Tier(())
"""Stands for the rule that no more is spent than there is."""


class _Steps(NamedTuple):
    """Changes to single orders, and what each adds to each bounded sum."""

    owners: Ints
    trades: Floats
    moves: Floats
    changes: Floats
    """A row for each sum."""


class Repair:
    """The orders of an account whose weights are `held`, as fractions of `base`.

    `positions` are those of the market's stocks at `places`.
    """

    def __init__(
        self,
        positions: Positions,
        places: Ints,
        held: Floats,
        base: float,
        trading: Trading,
        tariff: Tariff,
    ) -> None:
        self._positions, self._places, self._held, self._base = positions, places, held, base
        self._trading, self._tariff = trading, tariff

    def mended(
        self, trades: Floats, tiers: Sequence[Tier], spendable: int, covariance: Floats
    ) -> Floats:
        """Return trades that pass the rules of each tier by as little as the search can find."""
        sizes = [max(len(tier.rules), 1) for tier in tiers]
        starts = np.cumsum([0, *sizes[:-1]])
        tolerances = np.repeat([tier.tolerance for tier in tiers], sizes)
        least = np.array([r.least for tier in tiers for r in tier.rules or [_NO_FLOOR]])
        most = np.array([r.most for tier in tiers for r in tier.rules or [_NO_FLOOR]])
        most[starts[[tier is CASH for tier in tiers]]] = spendable / (100 * self._base)
        least, most = (least - tolerances)[:, None], (most + tolerances)[:, None]

        def excesses(sums: Floats) -> Floats:
            """Return each tier's excess, for each column of sums."""
            outside = np.maximum(np.maximum(sums - most, least - sums), 0)
            return np.add.reduceat(outside, starts)

        trades = trades.copy()
        for _ in range(20 * len(trades)):  # this only bounds the time
            fees = self._tariff.bill(trades, self._positions.prices)[1].sum() / (100 * self._base)
            sums = self._sums(trades, tiers, 1 - fees)[:, None]
            now = excesses(sums)
            if now.max() <= _NOISE:
                break
            steps = self._steps(trades, tiers, 1 - fees, min(float(now[now > _NOISE][0]), 0.01))
            pull = covariance @ self._gaps(trades)
            errors = steps.moves * (
                2 * pull[steps.owners] + steps.moves * covariance.diagonal()[steps.owners]
            )
            after = excesses(sums + steps.changes)
            taken = np.arange(len(errors))[:, None]
            best = _best(after, errors, now)
            if best is None or after[:, best].max() > _NOISE:
                pairs = _pairs(steps, after, errors, now)
                after = np.hstack([after, excesses(sums + steps.changes[:, pairs].sum(axis=2))])
                shared = covariance[*steps.owners[pairs].T] * steps.moves[pairs].prod(axis=1)
                errors = np.append(errors, errors[pairs].sum(axis=1) + 2 * shared)
                taken = np.vstack([taken.repeat(2, axis=1), pairs])
                if (best := _best(after, errors, now)) is None:
                    break
            trades[steps.owners[taken[best]]] = steps.trades[taken[best]]
        return trades

    def _gaps(self, trades: Floats) -> Floats:
        positions = self._positions
        return (positions.shares + trades) * positions.prices - positions.targets

    def _weights(self, trades: Floats) -> Floats:
        return (self._positions.shares + trades) * self._positions.prices / self._base

    def _outlays(self, trades: Floats) -> Floats:
        return np.add(*self._tariff.bill(trades, self._positions.prices)) / (100 * self._base)

    def _sums(self, trades: Floats, tiers: Sequence[Tier], left: float) -> Floats:
        weights = self._held.copy()
        weights[self._places] = self._weights(trades)
        sums = []
        for tier in tiers:
            if tier is CASH:
                sums.append(self._outlays(trades).sum())
            measured = weights / left if tier.after_fees else weights
            sums += [rule.value(measured) for rule in tier.rules]
        return np.array(sums)

    def _steps(self, trades: Floats, tiers: Sequence[Tier], left: float, excess: float) -> _Steps:
        positions = self._positions
        needed = np.ceil(
            _MULTIPLES[:, None] * excess * self._base / (positions.lots * positions.prices)
        )
        sizes = np.vstack([needed, np.ones(len(trades)), np.full(len(trades), 2)])
        lots, smallest = np.rint(trades / positions.lots), fewest_lots(positions, self._trading)
        counts = np.vstack([lots + sizes, lots - sizes, smallest, -smallest, 0 * lots])
        options = np.round(counts * positions.lots, 8) + 0.0
        is_allowed = allowed_trades(positions, options, self._trading)
        # A position may be closed if that is its target, or if cash is short.
        options = np.vstack([trades, np.where(is_allowed, options, trades), -positions.shares])
        may_close = (positions.shares * positions.prices <= positions.most_sold) & (
            (positions.targets == 0) | (tiers[0] is CASH)
        )
        options[-1] = np.where(may_close & (positions.shares > 0), options[-1], trades)

        weights, parts = self._weights(options), []
        for tier in tiers:
            if tier is CASH:
                parts.append(self._outlays(options))
            measured = weights / left if tier.after_fees else weights
            parts += [rule.parts(measured, self._places) for rule in tier.rules]
        ordered = np.sort(options, axis=0), np.argsort(options, axis=0, kind="stable")
        is_new = np.diff(ordered[0], axis=0, prepend=-np.inf) != 0
        ranks, owners = np.nonzero(is_new & (ordered[0] != trades))
        rows, all_parts = ordered[1][ranks, owners], np.array(parts)
        moves = (options[rows, owners] - trades[owners]) * positions.prices[owners]
        changes = all_parts[:, rows, owners] - all_parts[:, 0, owners]
        return _Steps(owners, options[rows, owners], moves, changes)


_NO_FLOOR = Invested()


def _best(excesses: Floats, errors: Floats, now: Floats) -> int | None:
    """Return the step with the least excesses and then the least error, if it beats `now`."""
    left, improves = np.arange(len(errors)), False
    for row, before in zip(excesses, now[:, 0], strict=True):
        least = row[left].min(initial=np.inf)
        if not improves and least > before + _NOISE:
            return None
        improves |= least < before - _NOISE
        left = left[row[left] <= least + _NOISE]
    return int(left[errors[left].argmin()]) if improves else None


def _pairs(steps: _Steps, after: Floats, errors: Floats, now: Floats) -> Ints:
    """Pair the cheapest steps that lower an excess with the cheapest of all, in other stocks."""
    order = np.argsort(errors, kind="stable")
    helps = [order[row[order] < before - _NOISE] for row, before in zip(after, now, strict=True)]
    helpers = np.unique(np.concatenate([each[:_HELPERS] for each in helps]))
    first, second = np.meshgrid(helpers, np.union1d(order[:_PARTNERS], helpers))
    different = steps.owners[first] != steps.owners[second]
    return np.column_stack([first[different], second[different]])
