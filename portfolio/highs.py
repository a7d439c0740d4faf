"""The call to HiGHS, with a memory of its latest answers.

Plans for one account that differ only in their objective, such as those of a transition, ask
the same questions about its limits.
"""

import pickle
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hilotrack.core.arrays import Floats, Ints
from hilotrack.core.errors import RunError
from hilotrack.portfolio.constraints import Infeasible

_OPTIONS: dict[str, bool | int | float | str] = {
    "output_flag": False,
    "mip_rel_gap": 0.0,
    "mip_max_nodes": 2000,  # a limit on time would make the result depend on the machine
    # On programmes this small, each of these costs several times what it saves.
    "presolve": "off",
    "mip_detect_symmetry": False,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
_REMEMBERED = 64


class Undecided(Infeasible):
    """The solver reached its limit on work without finding a solution, though there may be one."""


class LinearProgramme(NamedTuple):
    """Bounded variables, of which some are whole numbers, and bounded rows."""

    least: Floats
    most: Floats
    is_whole: np.ndarray
    objective: tuple[Ints, Floats]
    """Some variables, and their costs."""
    floors: Floats
    ceilings: Floats
    matrix: tuple[Ints, Ints, Floats]
    """The start of each row, and the entries' columns and values."""
    start: Floats
    """A solution to start from. It is used if it has an entry for every variable."""


def solve(programme: LinearProgramme) -> Floats:
    """Return the solution of least cost, or raise `Infeasible`."""
    answer = _answer(pickle.dumps(programme))  # arrays cannot be keys
    if isinstance(answer, np.ndarray):
        return answer.copy()
    raise answer


@lru_cache(_REMEMBERED)
def _answer(pickled: bytes) -> Floats | type[Infeasible]:
    import highspy  # most runs never need it

    least, most, is_whole, objective, floors, ceilings, matrix, start = pickle.loads(pickled)
    count, solver = len(least), highspy.Highs()
    for name, value in _OPTIONS.items():
        solver.setOptionValue(name, value)
    solver.addVars(count, least, most)
    solver.changeColsCost(len(objective[0]), *objective)
    solver.changeColsIntegrality(count, np.arange(count), is_whole)
    solver.addRows(len(floors), floors, ceilings, len(matrix[-1]), *matrix)
    if len(start) == count:
        solver.setSolution(count, np.arange(count), start)
    solver.run()
    status = solver.getModelStatus()
    if status == highspy.HighsModelStatus.kInfeasible:
        return Infeasible
    if solver.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
        if status == highspy.HighsModelStatus.kSolutionLimit:
            return Undecided
        reason = solver.modelStatusToString(status)
        raise RunError(f"the solver could not tell whether the limits can be met ({reason})")
    return np.array(solver.getSolution().col_value)
