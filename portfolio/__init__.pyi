from .limits import Limits as Limits
from .subset import best_subset as best_subset
from .trading import Trading as Trading
