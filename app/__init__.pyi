from .market.common.errors import InputError as InputError
from .market.common.errors import RunError as RunError
from .market.market import Market as Market
from .market.simulated import simulate_market as simulate_market
from .saving import open_result as open_result
from .saving import save as save
