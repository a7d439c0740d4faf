"""The settings of a taxable account."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from hilotrack.accounts.tax.rules import COUNTRIES, TaxRules, Terms
from hilotrack.core.errors import InputError, unknown
from hilotrack.core.percent import not_a_percentage
from hilotrack.core.settings import Fraction, Settings

Money = Annotated[float, Field(ge=-1e13, le=1e13), BeforeValidator(not_a_percentage)]
Loss = Annotated[float, Field(ge=0, le=1e13)]
YEAR_AMOUNTS = (
    *("short_term_realised", "long_term_realised"),
    *("short_term_loss_carried", "long_term_loss_carried"),
)


def is_none(given: Any) -> bool:
    """Tell whether a setting is the word `none`."""
    return isinstance(given, str) and given.strip().lower() == "none"


def is_taxed(given: Any) -> bool:
    """Tell whether a value of the setting `tax` names any rules."""
    return given is not None and not is_none(given)


def trade_sources(given: Any) -> list[Any]:
    """Return each file or table in a value of the setting `recent_trades`."""
    sources = given if isinstance(given, list | tuple) else [given]
    return [each for each in sources if each is not None and not is_none(each)]


def _country(given: Any) -> Any:
    if isinstance(given, str) and given.lower() not in COUNTRIES:
        raise unknown("tax", given, [*COUNTRIES, "none"])
    return given.lower() if isinstance(given, str) else given


def _groups(given: Any) -> Any:
    """Take `GOOG=GOOGL`, a list of such texts, a list of lists, or one plain list of tickers."""
    given = given.split(",") if isinstance(given, str) else given
    if not isinstance(given, list | tuple):
        return given
    if given and all(isinstance(each, str) and "=" not in each for each in given):
        given = ["=".join(given)]
    return [[t.strip() for t in g.split("=")] if isinstance(g, str) else g for g in given]


class TaxSettings(Settings):
    """Whether tax counts, at which rates, and what is known of the owner's year."""

    tax: Annotated[str | TaxRules | None, BeforeValidator(_country)] = None
    short_term_rate: Fraction = 0.408
    long_term_rate: Fraction = 0.238
    gain_budget: Money | None = None
    """The most net gain that a calendar year may realise."""
    recent_trades: Any = None
    """A file or a table of the owner's latest trades in any account, a list of them, or `none`."""
    same_stock: Annotated[
        tuple[Annotated[tuple[str, ...], Field(min_length=2)], ...], BeforeValidator(_groups)
    ] = ()
    """Groups of tickers that wash each other's losses, beside the country's share classes."""
    short_term_realised: Money = 0.0
    long_term_realised: Money = 0.0
    short_term_loss_carried: Loss = 0.0
    long_term_loss_carried: Loss = 0.0
    tax_year: Annotated[int, Field(ge=1900, le=2200)] | None = None
    """The year of the four amounts above: that of the first trade, unless given."""

    @model_validator(mode="before")
    @classmethod
    def _untaxed_has_no_tax_settings(cls, values: Any) -> Any:
        """An untaxed account in a taxed batch is given the settings that are meant for the rest."""
        if not is_none(values.get("tax")):
            return values
        others = {name: v for name, v in values.items() if name not in TaxSettings.model_fields}
        return others | {"tax": None}

    @model_validator(mode="after")
    def _require_tax(self) -> Self:
        for name, field in TaxSettings.model_fields.items() if self.tax is None else ():
            value = getattr(self, name)
            if (
                value is not None
                and not is_none(value)
                and (field.default is None or value != field.default)
            ):
                raise InputError(f"{name} has no effect without tax. Set tax to us, or omit it.")
        return self

    @property
    def tax_rules(self) -> TaxRules:
        """The country's rules."""
        if self.tax is None:
            raise InputError("This needs a country's tax rules. Set tax to us.")
        return COUNTRIES[self.tax] if isinstance(self.tax, str) else self.tax

    @property
    def tax_rates(self) -> Terms:
        """The rate for each term."""
        return Terms(self.short_term_rate, self.long_term_rate)

    @property
    def trade_sources(self) -> list[Any]:
        """Each file or table in `recent_trades`."""
        return trade_sources(self.recent_trades)
