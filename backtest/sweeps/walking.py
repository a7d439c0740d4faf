"""Walk-forward selection: one account that follows whichever setting has done best so far."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from hilotrack.backtest.result import Backtest
from hilotrack.backtest.scoring import scored
from hilotrack.backtest.simulator import Run, Turn
from hilotrack.backtest.sweeps.batches import SweepJob, reviews
from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import InputError, listed, unknown
from hilotrack.market.frequency import periods_per_month
from hilotrack.market.market import Market

_HIGHER_IS_BETTER = ("tracking_difference", "information_ratio")
_MAY_DIFFER = {"train", "hold", "start"}


class Candidate(NamedTuple):
    """A setting that ran, and its figures at each monthly review."""

    job: SweepJob
    label: str
    so_far: Mapping[str, Floats]


def walk_forward(market: Market, candidates: Sequence[Candidate], by: str, learn: int) -> Backtest:
    """Backtest following the best candidate by a figure, after `learn` months."""
    _refuse_other_accounts(candidates)
    if by not in candidates[0].so_far:
        raise unknown("figure", by, candidates[0].so_far)
    if not isinstance(learn, Integral) or learn < 1:
        raise InputError(f"learn is a whole number of months, from 1. It cannot be {learn!r}.")
    picks = _picks(market, candidates, by, learn)
    for each in {id(each): each for each in picks.values()}.values():
        market = each.job.strategy.prepared(market)
    schedule = {day: Turn(e.job.strategy, e.job.rules.train) for day, e in picks.items()}
    last = picks[max(picks)].job
    shortest = min(turn.train for turn in schedule.values())
    rules = last.rules.changed(start=market.dates[min(picks)], train=shortest)
    score = scored(Run(market, last.strategy, rules, schedule=schedule))
    labels = np.array([each.label for each in picks.values()], object)
    about: dict[str, Any] = {
        "by": by,
        "learn": learn,
        "settings": len(candidates),
        "changes": int(np.count_nonzero(labels[1:] != labels[:-1])),
        "last": labels[-1],
    }
    return score.result({"walk_forward": about}, {"setting": labels})


def _picks(
    market: Market, candidates: Sequence[Candidate], by: str, learn: int
) -> dict[int, Candidate]:
    """Return who makes each decision. The next one comes when that setting's own hold is over."""
    rules, per_year = candidates[0].job.rules, market.history.periods_per_year
    first_trade, last_day = rules.first_trade(market), rules.last_day(market)
    known: Ints = first_trade + reviews(last_day - first_trade, per_year, rules.lag)
    day = first_trade + learn * periods_per_month(per_year) - rules.lag
    if not len(known) or not known[0] <= day < last_day - rules.lag - 1:
        raise InputError(
            f"The sweep has {len(known)} whole months, which leaves none to walk through after "
            f"learning from {learn}. Set learn from 1 to {max(len(known) - 1, 1)}, or sweep more "
            "dates."
        )
    figures = np.array([each.so_far[by] for each in candidates])
    losses = np.nan_to_num(-figures if by in _HIGHER_IS_BETTER else figures, nan=np.inf)
    picks = {}
    while day < last_day - rules.lag:
        review = known.searchsorted(day, side="right") - 1
        picks[day] = best = candidates[int(losses[:, review].argmin())]
        if isinstance(hold := best.job.rules.hold, int):
            day += hold
        else:
            ends = best.job.rules.period_ends(market)
            day = int(ends[ends >= day + max(rules.lag, 1)].min(initial=last_day))
    return picks


def _refuse_other_accounts(candidates: Sequence[Candidate]) -> None:
    first, *others = (each.job.rules.described() for each in candidates)
    differing = {name for other in others for name in first if other[name] != first[name]}
    if names := sorted(differing - _MAY_DIFFER):
        raise InputError(
            f"A walk forward is one account, which cannot switch {listed(names)}. Sweep with one "
            "value of that. The strategy's settings, train and hold may vary."
        )
