from .distance import Kernel as Kernel
from .forecasting import forecast_interval as forecast_interval
from .result import IntervalForecasts as IntervalForecasts
