"""Lists of stocks: members, sectors, weights, market values and a mandate's names."""
