from .market import Market as Market
from .simulated import simulate_market as simulate_market
