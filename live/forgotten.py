"""Stopping a run whose orders would come from a setting that was left out."""

from hilotrack.core.errors import InputError
from hilotrack.live.holdings import Export
from hilotrack.live.instructions import Instructions
from hilotrack.strategies.strategy import Strategy
from hilotrack.strategies.tracker import Tracker


def refuse_forgotten(strategy: Strategy, given: Instructions, export: Export, held: int) -> None:
    """Refuse to cut `held` positions to the default number, or to drop earlier tax lots."""
    earlier = export.record["settings"] if export.record else {}
    harms, remedies, before = [], [], []
    default = None
    if isinstance(strategy, Tracker) and "stocks" not in strategy.model_fields_set:
        default = strategy.stocks
    if default and held > default and given.mode == "rebalance":
        harms.append(f"cut its {held} stocks to the default of {default}")
        remedies.append(f"stocks (as {default}, if that is meant)")
        before += [name for name in ("stocks", "target_error") if earlier.get(name)]
    if "tax_carried" in (export.record or ()) and "tax" not in given.model_fields_set:
        harms.append("drop its tax lots")
        remedies.append("tax (as none, if the account is not taxed)")
        before.append("tax")
    if not harms:
        return
    settings = ", ".join(f"{name} = {earlier[name]}" for name in before)
    last_run = f" The run that wrote the holdings had {settings}." if before else ""
    raise InputError(
        f"A setting was left out, so this run would {' and '.join(harms)}.{last_run} "
        f"Give {' and '.join(remedies)}."
    )
