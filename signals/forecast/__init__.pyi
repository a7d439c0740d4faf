from .allocation import certainty_equivalent as certainty_equivalent
from .allocation import exposure as exposure
from .premium import forecast_premium as forecast_premium
from .result import Forecasts as Forecasts
from .runner import walk_forward as walk_forward
from .variance import next_variance as next_variance
from .volatility import forecast_volatility as forecast_volatility
