import numpy as np
import pytest

from hilotrack.portfolio.constraints import Infeasible
from hilotrack.portfolio.highs import LinearProgramme, solve


def cheapest(total):
    """Whole x and y up to 2, with x + y = total, at a cost of x + 2y."""
    both, bound = np.arange(2), np.array([float(total)])
    variables = np.zeros(2), np.full(2, 2.0), np.ones(2, np.uint8), (both, np.array([1.0, 2.0]))
    return solve(LinearProgramme(*variables, bound, bound, (both[:1], both, np.ones(2)), bound[:0]))


def test_a_remembered_answer_is_that_of_the_same_programme():
    for _ in range(2):
        assert cheapest(1).tolist() == [1, 0]
        assert cheapest(3).tolist() == [2, 1]
        cheapest(3)[:] = 0
        with pytest.raises(Infeasible):
            cheapest(5)
