from .report import Check as Check
