from .allocation import certainty_equivalent as certainty_equivalent
from .allocation import exposure as exposure
from .variance import next_variance as next_variance
