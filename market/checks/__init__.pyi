from .reports.html import Check as Check
from .reports.html import check as check
