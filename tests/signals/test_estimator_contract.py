import pytest
from sklearn.utils.estimator_checks import check_estimator

from hilotrack import signals


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [
        signals.BoostedTrees(100, learning_rate=0.1),
        signals.BoostedTrees(100, learning_rate=0.1, leaves=4, loss="absolute", cv=None),
        signals.BaggedPretest(n_samples=10),
        signals.BaggedPretest(n_samples=10, bootstrap="stationary", aggregate="median"),
        signals.ShrinkageRegression(),
        signals.ShrinkageRegression("averaging"),
        signals.CombinedRegressions("discounted"),
        signals.VarianceRegression(),
        signals.LogTarget(),
        signals.Garch(asymmetric=True),
    ],
    ids=repr,
)
def test_scikit_learn_contract(model):
    check_estimator(model)
