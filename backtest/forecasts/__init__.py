"""Forecasts replayed through history. Each states a `ForecastProblem`, which `replay` runs."""
