"""The fields of price files."""

RETURNS = ("total_return", "price_return", "final_return")
IN_MONEY = (
    *("open", "high", "low", "close", "adj_close", "adj_open", "adj_high", "adj_low"),
    *("raw_close", "prev_close", "dividend", "capital_gain"),
)
PRICE_FIELDS = (
    *IN_MONEY,
    *RETURNS,
    *("adj_factor", "price_divisor", "share_divisor", "split", "past_split"),
    *("volume", "value_traded", "market_cap", "price_unit", "adjust_flag"),
    "close_factor",
)
"""The columns of numbers."""
LABELS = ("identifier", "ticker", "issue", "share_class", "series", "delisted", "price_currency")
"""The columns of text."""

IN_PERCENT = {"trt1m", "daytodaytotreturngrossdvds", "涨跌幅", "漲跌幅", "등락률"}
"""Returns that are in percent, though their names do not say so."""
UNUSED = {
    *("bid", "ask", "mid", "vwap", "chg", "change", "turnover", "trades", "openint", "shrout"),
    *("shares", "weight", "o", "h", "l", "c", "v"),
}
"""Other columns of bars. They help to tell bars from a table with a column for each stock."""
EQUITY_SERIES = ("EQ", "BE", "BZ", "SM", "ST", "RR", "IV")
"""NSE lists bonds, warrants and block deals under a stock's symbol, in other series than these."""
