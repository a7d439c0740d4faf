"""The columns of a table of transactions, which importers write and the ledger reads."""

TEXTS = ("account", "type", "ticker", "new_ticker", "id", "lots", "refers_to", "currency")
DATES = ("date", "acquired")
NUMBERS = ("shares", "price", "amount", "fee", "cost", "ratio", "cost_share", "new_price", "rate")
