"""Target weights for one date, from signals and portfolio construction."""
