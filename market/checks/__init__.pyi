from .report import Check as Check
from .report import check as check
