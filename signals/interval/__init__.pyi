from .distance import Kernel as Kernel
