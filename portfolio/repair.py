"""Mending rounded trades, a few lots at a time, until they meet the rules that their targets did.

Each step changes one order, or two, and lowers the excess over the rules of one priority without
raising that of a higher one. So the repair ends. It prefers a step that raises no excess at all,
and then the one that strays least from the targets for the excess that it removes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Bools, Floats, Ints
from hilotrack.portfolio.costs import Tariff, Trading
from hilotrack.portfolio.rounding import Positions, allowed_trades, fewest_lots, order_nuisance
from hilotrack.portfolio.rules import Rule

_MULTIPLES = np.array([[0.3], [1.05], [4], [16]])
"""Of the excess: the sizes of step that are tried, beside one lot."""
_LARGEST_EXCESS = 0.01
_HELPERS, _PARTNERS = 40, 300
_LEAST_PROGRESS = 0.05
"""Of what the largest step would remove. Smaller steps would take too many turns."""
_NOISE = 1e-12


class Tier(NamedTuple):
    """Rules of one priority. An excess within `tolerance` is not worth a trade."""

    rules: Sequence[Rule]
    tolerance: float = 0.0
    after_fees: bool = False
    """Whether its weights are fractions of what the fees leave."""
    is_fixed: bool = False
    """Whether it is never relaxed, not even to pay for the orders."""


CASH = Tier(())
"""Stands for the rule that no more is spent than there is."""


class _Steps(NamedTuple):
    """Changes to single orders."""

    owners: Ints
    trades: Floats
    moves: Floats
    """The money that each adds to its position."""
    errors: Floats
    """What each adds to the squared distance from the targets."""
    changes: Floats
    """What each adds to the bounded sums, a row for each sum."""


class _Sums:
    """The bounded sums of some tiers, a row for each."""

    def __init__(self, tiers: Sequence[Tier], spendable: float) -> None:
        bounds = [
            [(rule.least - tier.tolerance, rule.most + tier.tolerance) for rule in tier.rules]
            or [(-np.inf, spendable)]
            for tier in tiers
        ]
        self._starts = np.cumsum([0, *map(len, bounds[:-1])])
        self._least, self._most = np.concatenate(bounds).T[:, :, None]

    def outside(self, sums: Floats) -> Floats:
        """Return how far each of some columns of sums is outside its bounds."""
        return np.maximum(np.maximum(sums - self._most, self._least - sums), 0)

    def excesses(self, sums: Floats) -> Floats:
        """Return each tier's excess, for each column of sums."""
        return np.add.reduceat(self.outside(sums), self._starts)


class Repair(NamedTuple):
    """The orders for `positions`, which are those of the market's stocks at `places`."""

    positions: Positions
    places: Ints
    held: Floats
    """The weights of every stock of the market, as fractions of `base`."""
    base: float
    spendable: int
    """In cents."""
    covariance: Floats
    trading: Trading
    tariff: Tariff

    def mended(self, trades: Floats, tiers: Sequence[Tier]) -> Floats:
        """Return trades that pass the rules of each tier by as little as the search can find."""
        bounded, trades = _Sums(tiers, self.spendable / (100 * self.base)), trades.copy()
        for _ in range(50 + 20 * len(trades)):  # this only bounds the time
            left = 1 - self.tariff.bill(trades, self.positions.prices)[1].sum() / (100 * self.base)
            sums = self._sums(trades, tiers, left)[:, None]
            now = bounded.excesses(sums)
            if now.max() <= _NOISE:
                break
            excess = min(float(now[now > _NOISE][0]), _LARGEST_EXCESS) * self.base
            steps = self._steps(trades, tiers, left, excess)
            # A fixed price for a step keeps the search from creeping, one tiny lot at a time.
            stride = excess**2 * self.covariance.diagonal().mean()
            after, errors = bounded.excesses(sums + steps.changes), steps.errors + stride
            taken = np.arange(len(errors))[:, None].repeat(2, axis=1)
            best, is_clean = _best(after, errors, now)
            if not is_clean:
                pairs = _pairs(steps, bounded.outside(sums + steps.changes), bounded.outside(sums))
                after = np.hstack([after, bounded.excesses(sums + steps.changes[:, pairs].sum(2))])
                shared = self.covariance[*steps.owners[pairs].T] * steps.moves[pairs].prod(axis=1)
                errors = np.append(errors, steps.errors[pairs].sum(axis=1) + 2 * shared + stride)
                taken = np.vstack([taken, pairs])
                best, _ = _best(after, errors, now)
            if best is None:
                break
            trades[steps.owners[taken[best]]] = steps.trades[taken[best]]
        return trades

    def _weights(self, trades: Floats) -> Floats:
        return (self.positions.shares + trades) * self.positions.prices / self.base

    def _outlays(self, trades: Floats) -> Floats:
        return np.add(*self.tariff.bill(trades, self.positions.prices)) / (100 * self.base)

    def _sums(self, trades: Floats, tiers: Sequence[Tier], left: float) -> Floats:
        weights, sums = self.held.copy(), []
        weights[self.places] = self._weights(trades)
        for tier in tiers:
            if tier is CASH:
                sums.append(self._outlays(trades).sum())
            measured = weights / left if tier.after_fees else weights
            sums += [rule.value(measured) for rule in tier.rules]
        return np.array(sums)

    def _options(self, trades: Floats, excess: float, must_pay: bool) -> Floats:
        """Return rows of other trades. Where one is not allowed, the present trade stands in."""
        positions = self.positions
        sizes = np.ceil(_MULTIPLES * excess / (positions.lots * positions.prices))
        lots, smallest = np.rint(trades / positions.lots), fewest_lots(positions, self.trading)
        nearby = [lots + sizes, lots - sizes, lots + 1, lots - 1]
        counts = np.vstack([*nearby, smallest, -smallest, np.zeros(len(lots))])
        options = np.round(counts * positions.lots, 8) + 0.0
        options = np.where(allowed_trades(positions, options, self.trading), options, trades)
        values = positions.shares * positions.prices
        may_close = (values <= positions.most_sold) & (-values <= positions.most_bought)
        may_close &= (positions.targets == 0) | must_pay | (values < 0)
        return np.vstack([options, np.where(may_close, -positions.shares, trades)])

    def _steps(self, trades: Floats, tiers: Sequence[Tier], left: float, excess: float) -> _Steps:
        positions = self.positions
        options = np.sort(self._options(trades, excess, must_pay=_cash_comes_first(tiers)), axis=0)
        is_new = (np.diff(options, axis=0, prepend=-np.inf) != 0) & (options != trades)
        rows, owners = is_new.nonzero()

        table, parts = np.vstack([options, trades]), []
        weights = self._weights(table)
        for tier in tiers:
            if tier is CASH:
                parts.append(self._outlays(table))
            measured = weights / left if tier.after_fees else weights
            parts += [rule.parts(measured, self.places) for rule in tier.rules]
        stacked, new = np.array(parts), options[rows, owners]
        changes = stacked[:, rows, owners] - stacked[:, -1, owners]

        moves = (new - trades[owners]) * positions.prices[owners]
        pull = self.covariance @ (weights[-1] * self.base - positions.targets)
        errors = moves * (2 * pull[owners] + moves * self.covariance.diagonal()[owners])
        more_orders = 1.0 * (new != 0) - (trades[owners] != 0)
        errors += more_orders * order_nuisance(positions, self.covariance)[owners]
        return _Steps(owners, new, moves, errors, changes)


def _cash_comes_first(tiers: Sequence[Tier]) -> bool:
    """Tell whether every rule that can be relaxed ranks below the cash."""
    return next((tier for tier in tiers if not tier.is_fixed), None) is CASH


def _best(after: Floats, errors: Floats, now: Floats) -> tuple[int | None, bool]:
    """Return the step that best lowers the highest excess it can, and whether it raises none."""
    is_worse = after > now + _NOISE
    is_clean, spares_higher = is_worse.sum(axis=0) == 0, np.ones(len(errors), dtype=bool)
    for tier, removed in enumerate(now - after):
        helps: Bools = spares_higher & (removed > _NOISE)
        helps &= removed >= _LEAST_PROGRESS * removed[helps].max(initial=0)
        if (helps & is_clean).any():
            helps &= is_clean
        elif helps.any():  # do the least harm to the highest of the tiers below
            for row in after[tier + 1 :] - now[tier + 1 :]:
                harm = np.maximum(row, 0) / np.maximum(removed, _NOISE)
                helps &= harm <= 1.5 * harm[helps].min()
        if helps.any():
            steps = helps.nonzero()[0]
            best = int(steps[(errors[steps] / removed[steps]).argmin()])
            return best, bool(is_clean[best])
        spares_higher &= ~is_worse[tier]
    return None, False


def _pairs(steps: _Steps, after: Floats, now: Floats) -> Ints:
    """Pair the cheapest steps that help any one sum with the cheapest of all, in other stocks."""
    order = np.argsort(steps.errors, kind="stable")
    helps = [order[row[order] < before - _NOISE] for row, before in zip(after, now, strict=True)]
    helpers = np.unique(np.concatenate([each[:_HELPERS] for each in helps]))
    first, second = np.meshgrid(helpers, np.union1d(order[:_PARTNERS], helpers))
    different = steps.owners[first] != steps.owners[second]
    return np.column_stack([first[different], second[different]])
