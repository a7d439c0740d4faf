"""Rolling windows, vectorbt accounting, metrics, comparisons and sweeps."""
