from .options import ReadOptions as ReadOptions
from .options import Source as Source
from .records import read_by_ticker as read_by_ticker
from .records import read_holdings as read_holdings
from .series import read_bars as read_bars
from .series import read_dated_table as read_dated_table
from .series import read_rates as read_rates
