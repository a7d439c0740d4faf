from .risk.estimator import RangeRiskModel as RangeRiskModel
