"""Accelerated EM, and an estimate of the gain still to come.

This is L-BFGS with the EM step as its preconditioner, after Jamshidian and Jennrich's QN2. The leap
beyond the EM step stays within a radius, measured in nats by the information. A trial that lowers the
likelihood is dropped and shrinks the radius, and two in a row give way to a plain EM step.
"""

import numpy as np

from .compiler import SIZES, TABLE, helper, routine
from .dense import add_multiple, copy, dot
from .gradient import times_information
from .maximizing import make_usable, work_size
from .shape import IS_MATRIX, N_COMPONENTS, N_COVARIANCES, N_FEATURES, WIDTH, Shape, value_offsets
from .simd.values import row_of
from .tile import Address

# A run's state is a row: these numbers, its last gains, its vectors, its pairs, and room to work.
BOUND, CONVERGED, FAILURES, N_KEPT, N_PAIRS, _IS_PLAIN, _RADIUS, _GAINS = range(8)
_WINDOW = 6
_VECTORS = _GAINS + _WINDOW
# The vectors: gradient and EM step at the kept point, the same at the trial, the move between the two,
# and that move times the information.
_N_VECTORS = 6
# The row of settings: these numbers, then the floors, the columns' spreads, a unit for each value, and each
# covariance's least variances.
TOLERANCE, ESTIMATES, ACCELERATES, NOISE, MEMORY, _FLOORS = range(6)
# The slowest EM rate, as 1 / (1 - rate), that a run may have when it stops without a history.
_SLOWEST = 1e4
_FLATTEST = 1e-3  # the least curvature that is remembered, as a share of the information


def memory_for(shape: Shape) -> int:
    """How many pairs a run remembers; fewer when the model is huge."""
    return min(max(2**16 // shape.n_values, 4), 20)


def state_size(shape: Shape) -> int:
    return _VECTORS + _N_VECTORS * shape.n_values + memory_for(shape) * (3 * shape.n_values + 2) + work_size(shape)


@helper
def _pair(state: Address, n: int, memory: int, age: int) -> Address:
    """A remembered move, the fall in gradient and in EM step along it, its curvature, and a spare number."""
    return state + (_VECTORS + _N_VECTORS * n + (int(state[N_PAIRS]) - 1 - age + memory) % memory * (3 * n + 2))


@helper
def _learn(state: Address, n: int, memory: int, score: float, noise: float) -> float:
    """Remember the curvature between the kept point and the trial. Returns the gain between them."""
    kept, new, move = state + _VECTORS, state + (_VECTORS + 2 * n), state + (_VECTORS + 4 * n)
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
        pair = _pair(state, n, memory, 0)
        copy(pair, move, n)
        for i in range(n):
            pair[n + i] = kept[i] - new[i] + extra * move[n + i]
            pair[2 * n + i] = kept[n + i] - new[n + i] + extra * move[i]
        pair[3 * n] = wanted
    if gain < 0.0:
        state[_RADIUS] = length / 9.0
    elif gain > 0.25 * before and 3.0 * length > state[_RADIUS]:
        state[_RADIUS] = 3.0 * length
    return gain


@helper
def _direction(state: Address, n: int, memory: int) -> float:
    """Write the quasi-Newton move from the kept point. Returns the likelihood's slope along it."""
    kept, work, move = state + _VECTORS, state + (_VECTORS + 2 * n), state + (_VECTORS + 4 * n)
    n_pairs = int(state[N_PAIRS]) if state[N_PAIRS] < memory else memory
    copy(work, kept, 2 * n)
    for age in range(n_pairs):
        pair = _pair(state, n, memory, age)
        pair[3 * n + 1] = dot(pair, work, n) / pair[3 * n]
        add_multiple(work, -pair[3 * n + 1], pair + n, 2 * n)
    copy(move, work + n, n)
    for age in range(n_pairs - 1, -1, -1):
        pair = _pair(state, n, memory, age)
        add_multiple(move, pair[3 * n + 1] - dot(pair + n, move, n) / pair[3 * n], pair, n)
    return dot(kept, move, n)


@helper
def _is_near(sizes: np.ndarray, trial: Address, best: Address) -> bool:
    """Whether no weight or width ends up far from where EM would put it."""
    d, width, end = sizes[N_FEATURES], sizes[WIDTH], value_offsets(sizes)[2]
    near = True
    for c in range(sizes[N_COMPONENTS]):
        near &= trial[c] >= 0.4 * best[c]
    for row in range(sizes[N_COVARIANCES] * d):
        at = end + row * width + (row % d if sizes[IS_MATRIX] else 0)
        near &= 0.5 * best[at] <= trial[at] <= 1.5 * best[at]
    return near


@helper
def _propose(
    sizes: np.ndarray, state: Address, settings: Address, best: Address, trial: Address, work: Address, leaps: bool
) -> None:
    """Write the next trial, as far beyond the EM step as is safe."""
    k, d, (_, covariances, n) = sizes[N_COMPONENTS], sizes[N_FEATURES], value_offsets(sizes)
    kept, move, units = state + _VECTORS, state + (_VECTORS + 4 * n), settings + (_FLOORS + 2 * d)
    leap = kept + 2 * n
    reach = 0.0
    if leaps:
        for i in range(n):
            leap[i] = move[i] - kept[n + i]
        times_information(sizes, best, leap, settings + (_FLOORS + d), leap + n, work, False)
        length = dot(leap, leap + n, n)
        reach = 1.0 if length <= state[_RADIUS] else np.sqrt(state[_RADIUS] / length)
    state[_IS_PLAIN] = 1.0
    for _ in range(8 if reach > 0.0 else 0):
        for i in range(n):
            trial[i] = best[i] + reach * leap[i] * units[i]
        total = 0.0
        for c in range(k):
            trial[c] = trial[c] if best[c] > 1e-12 else best[c]
            total += trial[c]
        for c in range(k):
            trial[c] /= total
        make_usable(sizes, trial, 0.0, settings + _FLOORS, units + n, work)
        if _is_near(sizes, trial, best):
            state[_IS_PLAIN] = 0.0
            break
        reach *= 0.5
    copy(move + n, kept, n)
    if state[_IS_PLAIN]:
        copy(trial, best, 2 * n - covariances)
    else:
        add_multiple(move + n, reach, leap + n, n)
    for i in range(n):
        move[i] = kept[n + i] + (trial[i] - best[i]) / units[i]


@helper
def _rounding_error(sizes: np.ndarray, model: Address) -> float:
    """What a nearly singular covariance adds to the likelihood's noise: its thin directions have few digits."""
    d, (_, covariances, end), worst = sizes[N_FEATURES], value_offsets(sizes), 0.0
    for row in range(sizes[N_COVARIANCES] * d if sizes[IS_MATRIX] else 0):
        at = row * d + row % d
        worst = max(worst, model[end + at] * model[covariances + at] * model[end + at])
    return 1e-14 * worst


@helper
def _leave_shrunk_covariances(sizes: np.ndarray, moments: Address, landed: Address, step: Address) -> None:
    """Blank the step of each covariance that was shrunk, so that it takes plain steps. A leap would undo that."""
    d, covariances = sizes[N_FEATURES], value_offsets(sizes)[1]
    for c in range(sizes[N_COVARIANCES] if sizes[IS_MATRIX] else 0):
        first, is_shrunk = covariances + c * d * d, False
        for j in range(d):
            for i in range(first + j * d, first + j * d + j):
                is_shrunk |= moments[i] != landed[i]
        if is_shrunk:
            for i in range(d * d):
                step[first + i] = 0.0


@helper
def _has_converged(state: Address, tolerance: float, em_slope: float, slope: float) -> bool:
    """The quadratic model misses flat directions that it has not met, so the last passes must agree with it."""
    if abs(em_slope) * _SLOWEST < tolerance:
        return True
    recent = 0.0
    for i in range(_WINDOW):
        recent += abs(state[_GAINS + i])
    return state[N_KEPT] > _WINDOW and (recent + 2.0 * slope < 0.25 * tolerance or recent < 1e-3 * tolerance)


@routine(SIZES, TABLE, TABLE, TABLE, TABLE, TABLE, TABLE)
def advance(
    sizes: np.ndarray,
    all_settings: np.ndarray,
    moments: np.ndarray,
    stepped: np.ndarray,
    trials: np.ndarray,
    bests: np.ndarray,
    states: np.ndarray,
) -> None:
    """Judge each trial by its moments and their M-step, keep that step as the best if it gained, and propose anew."""
    d, (_, covariances, n), settings = sizes[N_FEATURES], value_offsets(sizes), row_of(all_settings, 0)
    memory, spread, units = int(settings[MEMORY]), settings + (_FLOORS + d), settings + (_FLOORS + 2 * d)
    for m in range(trials.shape[0]):
        state, trial, best, landed = row_of(states, m), row_of(trials, m), row_of(bests, m), row_of(stepped, m)
        kept, new, score = state + _VECTORS, state + (_VECTORS + 2 * n), row_of(moments, m)[n]
        for i in range(n):
            new[n + i] = (landed[i] - trial[i]) / units[i]
        _leave_shrunk_covariances(sizes, row_of(moments, m), landed, new + n)
        work = kept + (_N_VECTORS * n + memory * (3 * n + 2))
        times_information(sizes, trial, new + n, spread, new, work, True)
        is_first, gain, noise = state[N_KEPT] == 0.0, np.inf, settings[NOISE] + _rounding_error(sizes, trial)
        if is_first:
            state[_RADIUS] = (4.0 if state[N_PAIRS] == 0.0 else 25.0) * dot(new, new + n, n)
        else:
            gain = _learn(state, n, memory, score, noise)
        change = score - state[BOUND] if is_first else gain  # a warm start brings the bound of the fit before it
        keeps = gain >= 0.0 or state[_IS_PLAIN] != 0.0
        if keeps:
            copy(kept, new, 2 * n)
            copy(best, landed, 2 * n - covariances)
            if is_first or not state[BOUND] - noise < score < state[BOUND]:
                state[BOUND] = score
            state[_GAINS + int(state[N_KEPT]) % _WINDOW] = gain
            state[N_KEPT] += 1.0
        state[FAILURES] = 0.0 if keeps else state[FAILURES] + 1.0
        em_slope, slope = dot(kept, kept + n, n), _direction(state, n, memory)
        if not slope > 0.0:
            state[N_PAIRS], slope = 0.0, abs(em_slope)
        if settings[ESTIMATES]:
            state[CONVERGED] = keeps and _has_converged(state, settings[TOLERANCE], em_slope, slope)
        else:
            state[CONVERGED] = keeps and abs(change) < settings[TOLERANCE]
        _propose(
            sizes,
            state,
            settings,
            best,
            trial,
            work,
            settings[ACCELERATES] != 0 and state[N_PAIRS] > 0.0 and state[FAILURES] < 2,
        )
