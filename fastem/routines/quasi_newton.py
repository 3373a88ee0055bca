"""Accelerated EM, and an estimate of the gain still to come.

This is L-BFGS with the EM step as its preconditioner, after Jamshidian and Jennrich's QN2. The leap
beyond the EM step stays within a radius, measured in nats by the information. A trial that lowers the
likelihood is dropped and shrinks the radius, and two in a row give way to a plain EM step.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from ..core.layout import Layout
from ..core.run import (
    BOUND,
    CONVERGED,
    FAILURES,
    IS_PLAIN,
    MOST_WINDOW,
    N_KEPT,
    N_PAIRS,
    RADIUS,
    RUN,
    TOLERANCE,
    WINDOW,
)
from ..core.storage import Storage
from ..runtime.compiling import INTEGERS, REAL, TABLE, helper, routine
from ..runtime.pointers import Address, read_storage, record_reader, row_of
from .dense import add_multiple, copy, dot
from .factoring import factor_covariance, work_size
from .gradient import times_information
from .student import HEAVIEST_TAIL, LIGHTEST_TAIL
from .textbook import count_pass, keep_step

# The first numbers of a group's settings.
ESTIMATES, ACCELERATES, _N_SETTINGS = range(3)
# The slowest EM rate, as 1 / (1 - rate), that a run may have when it stops without a history.
_SLOWEST = 1e4
_FLATTEST = 1e-3  # the least curvature that is remembered, as a fraction of the information


def _memory(storage: Storage) -> int:
    """How many pairs a run remembers; fewer when the model is huge, or has fewer directions."""
    return min(max(2**16 // storage.n_values, 4), 20, 2 * storage.n_values)


def step_nanoseconds(storage: Storage) -> float:
    """A rough cost of one run's step. It follows from the sizes alone."""
    return storage.n_values * (40.0 + 2 * _memory(storage) + storage.row_length)


STATE = Layout(
    **RUN.lengths,
    gains=lambda _: MOST_WINDOW,
    kept=lambda storage: 2 * storage.n_values,  # the gradient and then the EM step, at the best point so far
    new=lambda storage: 2 * storage.n_values,  # the same at the trial
    move=lambda storage: 2 * storage.n_values,  # from the one to the other, and then that times the information
    pairs=lambda storage: _memory(storage) * (3 * storage.n_values + 2),  # see `_pair`
    work=work_size,
)
SETTINGS = Layout(
    switches=lambda _: _N_SETTINGS,
    limits=lambda storage: (1 + storage.n_covariances) * storage.n_features,
    spread=lambda storage: storage.n_features,
    units=lambda storage: storage.n_values,  # that each value is measured in
)
_read_places = record_reader("Places", ("n", "memory", *STATE.names, *SETTINGS.names))


@lru_cache(maxsize=256)
def places_in_state(storage: Storage) -> np.ndarray:
    """Where `advance_runs` finds each block of the state and of the settings."""
    starts = *STATE.starts(storage).values(), *SETTINGS.starts(storage).values()
    return np.array([storage.n_values, _memory(storage), *starts], np.int64)


@helper
def _pair(state: Address, at: Any, age: int) -> Address:
    """A remembered move, the fall in gradient and in EM step along it, its curvature, and a spare number."""
    return state + (at.pairs + (int(state[N_PAIRS]) - 1 - age + at.memory) % at.memory * (3 * at.n + 2))


@helper
def _learn(state: Address, at: Any, score: float, noise: float) -> float:
    """Remember the curvature between the kept point and the trial. Returns the gain between them."""
    n = at.n
    kept, new, move = state + at.kept, state + at.new, state + at.move
    before, after, gain = dot(kept, move, n), dot(new, move, n), score - state[BOUND]
    if abs(gain) < noise and abs(before + after) < 4.0 * noise:
        gain = 0.5 * (before + after)  # slopes stay accurate when a difference of likelihoods does not
    length = dot(move, move + n, n)
    if length > 0.0 and gain > -4.0 * abs(before):
        # On a plateau or a saddle the curvature is raised to a small positive one, so the next leap is long.
        wanted = 2.0 * (after - before) if after > before else before - after
        wanted = wanted if wanted > _FLATTEST * length else _FLATTEST * length
        extra = (wanted - (before - after)) / length
        state[N_PAIRS] += 1.0
        pair = _pair(state, at, 0)
        copy(pair, move, n)
        for i in range(n):
            pair[n + i] = kept[i] - new[i] + extra * move[n + i]
            pair[2 * n + i] = kept[n + i] - new[n + i] + extra * move[i]
        pair[3 * n] = wanted
    if gain < 0.0:
        state[RADIUS] = length / 9.0
    elif gain > 0.25 * before and 3.0 * length > state[RADIUS]:
        state[RADIUS] = 3.0 * length
    return gain


@helper
def _direction(state: Address, at: Any) -> float:
    """Write the move from the kept point, by Nocedal's two-loop recursion. Returns the likelihood's slope along it."""
    n, memory = at.n, at.memory
    kept, work, move = state + at.kept, state + at.new, state + at.move
    n_pairs = int(state[N_PAIRS]) if state[N_PAIRS] < memory else memory
    copy(work, kept, 2 * n)
    for age in range(n_pairs):
        pair = _pair(state, at, age)
        pair[3 * n + 1] = dot(pair, work, n) / pair[3 * n]
        add_multiple(work, -pair[3 * n + 1], pair + n, 2 * n)
    copy(move, work + n, n)
    for age in range(n_pairs - 1, -1, -1):
        pair = _pair(state, at, age)
        add_multiple(move, pair[3 * n + 1] - dot(pair + n, move, n) / pair[3 * n], pair, n)
    return dot(kept, move, n)


@helper
def _is_near(storage: Any, trial: Address, best: Address) -> bool:
    """Whether no weight, tail or width ends up far from where EM would put it."""
    d = storage.n_features
    near = True
    for i in range(storage.box):
        near &= trial[i] >= 0.4 * best[i]
    for row in range(storage.n_covariances * d):
        diagonal = storage.whiteners + row * storage.row_length + (row % d if storage.is_matrix else 0)
        near &= 0.5 * best[diagonal] <= trial[diagonal] <= 1.5 * best[diagonal]
    return near


@helper
def _leap(
    storage: Any, at: Any, settings: Address, best: Address, trial: Address, state: Address, reach: float
) -> bool:
    """Write the trial that goes this fraction of the way beyond the EM step. Returns whether it is safe."""
    k, leap, units = storage.n_weights, state + at.new, settings + at.units
    for i in range(at.n):
        trial[i] = best[i] + reach * leap[i] * units[i]
    total = 0.0
    for c in range(k):
        trial[c] = trial[c] if best[c] > 1e-12 else best[c]
        total += trial[c]
    for c in range(k):
        trial[c] /= total
    for i in range(storage.tails, storage.box):
        trial[i] = trial[i] if LIGHTEST_TAIL < trial[i] < HEAVIEST_TAIL else best[i]
        trial[i - storage.tails + storage.flats] = best[i - storage.tails + storage.flats]
    for c in range(storage.n_covariances):
        factor_covariance(storage, trial, c, 0.0, settings + at.limits, state + at.work)
    return _is_near(storage, trial, best)


@helper
def _propose(storage: Any, at: Any, settings: Address, best: Address, trial: Address, state: Address) -> None:
    """Write the next trial, as far beyond the EM step as is safe."""
    n, kept, leap, move, units = at.n, state + at.kept, state + at.new, state + at.move, settings + at.units
    state[IS_PLAIN], reach = 1.0, 0.0
    if settings[ACCELERATES] != 0 and state[N_PAIRS] > 0.0 and state[FAILURES] < 2:
        for i in range(n):
            leap[i] = move[i] - kept[n + i]
        times_information(storage, best, leap, settings + at.spread, leap + n, state + at.work, False)
        length = dot(leap, leap + n, n)
        reach = 1.0 if length <= state[RADIUS] else np.sqrt(state[RADIUS] / length)
    if reach > 0.0:
        for _ in range(8):
            if _leap(storage, at, settings, best, trial, state, reach):
                state[IS_PLAIN] = 0.0
                break
            reach *= 0.5
    copy(move + n, kept, n)
    if state[IS_PLAIN]:
        copy(trial, best, storage.n_parameter_values)
    else:
        add_multiple(move + n, reach, leap + n, n)
    for i in range(n):
        move[i] = kept[n + i] + (trial[i] - best[i]) / units[i]


@helper
def _rounding_error(storage: Any, model: Address) -> float:
    """What a nearly singular covariance adds to the likelihood's noise: its thin directions have few digits."""
    if not storage.is_matrix:
        return 0.0
    d, whiteners, covariances, worst = storage.n_features, model + storage.whiteners, model + storage.covariances, 0.0
    for row in range(storage.n_covariances * d):
        diagonal = row * d + row % d
        worst = max(worst, whiteners[diagonal] * covariances[diagonal] * whiteners[diagonal])
    return 1e-14 * worst


@helper
def _leave_shrunk_covariances(storage: Any, moments: Address, landed: Address, step: Address) -> None:
    """Blank the step of each matrix that was shrunk, so that it takes plain steps. A leap would undo the shrinking."""
    d = storage.n_features
    for c in range(storage.n_covariances):
        first, is_shrunk = storage.covariances + c * d * d, False
        for j in range(d):
            for i in range(first + j * d, first + j * d + j):
                is_shrunk |= moments[i] != landed[i]
        if is_shrunk:
            for i in range(d * d):
                step[first + i] = 0.0


@helper
def _has_converged(state: Address, at: Any, stop: Address, em_slope: float, slope: float) -> bool:
    """The quadratic model misses flat directions that it has not met, so the last passes must agree with it."""
    tolerance, recent, net, n_kept = stop[TOLERANCE], 0.0, 0.0, int(state[N_KEPT])
    if abs(em_slope) * _SLOWEST < tolerance:
        return True
    for age in range(MOST_WINDOW):
        gain = state[at.gains + (n_kept + MOST_WINDOW - 1 - age) % MOST_WINDOW]
        recent, net = recent + (gain if gain > 0.0 and age < stop[WINDOW] else 0.0), net + gain
    if n_kept > 2 * MOST_WINDOW and net < 1e-3 * tolerance:  # steps that shrink a covariance lose what leaps gain
        return True
    return n_kept > stop[WINDOW] and (recent + 2.0 * slope < 0.25 * tolerance or recent < 1e-3 * tolerance)


@routine(INTEGERS, INTEGERS, TABLE, REAL, TABLE, INTEGERS, INTEGERS, TABLE, TABLE, TABLE, TABLE, TABLE)
def advance_runs(
    fields: np.ndarray,
    places: np.ndarray,
    all_settings: np.ndarray,
    pass_noise: float,
    stops: np.ndarray,
    which: np.ndarray,
    groups: np.ndarray,
    moments: np.ndarray,
    scored: np.ndarray,
    stepped: np.ndarray,
    runs: np.ndarray,
    histories: np.ndarray,
) -> bool:
    """Judge each trial by its moments and their M-step, keep that step as the best if it gained, and propose anew.

    `which` lists the runs that had the pass. Returns whether any of them is over.
    """
    storage, at, is_any_over = read_storage(fields), _read_places(places), False
    n = at.n
    for m in range(len(which)):
        state, settings, stop = row_of(runs, which[m]), row_of(all_settings, groups[m]), row_of(stops, groups[m])
        trial, landed, units = state + at.trial, row_of(stepped, m), settings + at.units
        kept, new, score = state + at.kept, state + at.new, row_of(scored, m)[storage.score]
        for i in range(n):
            new[n + i] = (landed[i] - trial[i]) / units[i]
        if storage.is_matrix:
            _leave_shrunk_covariances(storage, row_of(scored, m), landed, new + n)
        times_information(storage, trial, new + n, settings + at.spread, new, state + at.work, True)
        is_first, gain, noise = state[N_KEPT] == 0.0, np.inf, pass_noise + _rounding_error(storage, trial)
        if is_first:
            state[RADIUS] = (4.0 if state[N_PAIRS] == 0.0 else 25.0) * dot(new, new + n, n)
        else:
            gain = _learn(state, at, score, noise)
        change = score - state[BOUND] if is_first else gain  # a warm start brings the bound of the fit before it
        keeps = gain >= 0.0 or state[IS_PLAIN] != 0.0
        if keeps:
            copy(kept, new, 2 * n)
            keep_step(storage, at, state, row_of(moments, m), landed)
            if is_first or not state[BOUND] - noise < score < state[BOUND]:
                state[BOUND] = score
            state[at.gains + int(state[N_KEPT]) % MOST_WINDOW] = gain
            state[N_KEPT] += 1.0
        state[FAILURES] = 0.0 if gain >= 0.0 else state[FAILURES] + 1.0
        em_slope, slope = dot(kept, kept + n, n), _direction(state, at)
        if not slope > 0.0:
            state[N_PAIRS], slope = 0.0, abs(em_slope)
        if settings[ESTIMATES]:
            state[CONVERGED] = keeps and _has_converged(state, at, stop, em_slope, slope)
        else:
            state[CONVERGED] = keeps and abs(change) < stop[TOLERANCE]
        _propose(storage, at, settings, state + at.best, trial, state)
        is_any_over |= count_pass(state, stop, row_of(histories, which[m]))
    return is_any_over
