"""The distribution of a mixture's log density over its own draws, for each set of observed columns.

If components did not overlap, a row's density would be its own component's part alone, whose distribution is known:
its depth under that component's peak is half a chi-squared. Overlap raises densities. So some draws, which favour the
tails, give the quantiles of both, and a density is mapped to the own part that has the same rank. That is exact for
one component or for distant ones, and it reaches further into the tails than any draw.
"""

import math

import numpy as np

from ..backends.backend import Backend
from ..core.rows import Rows
from ..core.tasks import Task
from ..fitting.estep import EStep
from ..model.parameters import Parameters, assemble
from ..model.shape import shape_for
from ..sources.source import InMemory

# All patterns with one number of gaps share this many draws, within the limits for each. So a pattern's draws
# depend on the model alone, and no row's result on the other rows.
_ALL_DRAWS, _FEWEST_DRAWS, _MOST_DRAWS = 1 << 23, 1 << 11, 1 << 15
_BATCH_VALUES = 1 << 19
_SURVIVAL_STEPS = 4096
_DRAWS_FOR_A_KNOT = 32


class Calibrator:
    """For the patterns that have `n_observed` columns."""

    def __init__(self, model: Parameters, n_observed: int) -> None:
        shape = model.shape
        self.model, self.n_observed = model, n_observed
        self._freedom = 1 / model.tails[0, :, None] if shape.is_student else None
        self.survivals = self._survival_tables()
        wanted = min(max(_ALL_DRAWS // math.comb(shape.n_features, n_observed), _FEWEST_DRAWS), _MOST_DRAWS)
        self._n_each = max(wanted // shape.n_components // 2, 16) * 2
        self.n_knots = wanted // _DRAWS_FOR_A_KNOT
        self.batch_size = max(_BATCH_VALUES // (self._n_each * shape.n_components * n_observed), 1)

    def _survival(self, depths: np.ndarray) -> np.ndarray:
        """The chance that a component's draw lies this far under its peak, in nats."""
        from scipy.special import betainc, gammaincc

        m, freedom = self.n_observed, self._freedom
        if freedom is None:
            return gammaincc(m / 2, depths)
        return betainc(freedom / 2, m / 2, np.exp(-2 * depths / (freedom + m)))

    def _survival_tables(self) -> np.ndarray:
        """As `look_up_tails` reads them. They end before the chance underflows."""
        tried = np.geomspace(1, 1e7, 150)[None]
        last = tried[0, (self._survival(tried) > 1e-250).sum(axis=1) - 1, None]
        return np.c_[last, np.log(self._survival(last * np.linspace(0, 1, _SURVIVAL_STEPS) ** 2))]

    def draws(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each component: white rows, their depths, and the shares that they stand for."""
        k, n, m, generator = self.model.shape.n_components, self._n_each, self.n_observed, np.random.default_rng(0)
        places = (np.arange(n) + generator.uniform(0.01, 0.99, (k, 1))) / n
        tables, roots = np.broadcast_to(self.survivals, (k, 1 + _SURVIVAL_STEPS)), np.linspace(0, 1, _SURVIVAL_STEPS)
        depths = np.array(
            [
                table[0] * np.interp(-3 * np.log(own), -table[1:], roots) ** 2
                for table, own in zip(tables, places, strict=True)
            ]
        )
        freedom = self._freedom
        squares = 2 * depths if freedom is None else freedom * np.expm1(np.minimum(2 * depths / (freedom + m), 200.0))
        white = generator.standard_normal((k, n // 2, m)).repeat(2, axis=1)
        white[:, 1::2] *= -1
        white *= np.sqrt(squares / (white * white).sum(axis=2))[..., None]
        shares = (self.model.weights[0, :, None] + 1e-100) * places**2
        return white, depths, shares.ravel() / shares.sum()

    def calibrations(self, columns: np.ndarray, draws: tuple[np.ndarray, ...], backend: Backend) -> np.ndarray:
        """A row as `look_up_tails` reads it, for each row of observed `columns`."""
        (white, depths, shares), marginals, n = draws, self._marginals(columns), len(columns)
        if marginals.shape.is_matrix:
            rows = white @ np.linalg.inv(marginals.whiteners).swapaxes(2, 3)
        else:
            rows = white / marginals.whiteners.swapaxes(2, 3)
        rows += marginals.means[:, :, None]
        peaks = self._peaks(marginals)
        whole, own = _scores(marginals, rows, backend), (peaks[..., None] - depths).reshape(n, -1)
        parts = [peaks, _knots(whole, shares, self.n_knots), _knots(own, shares, self.n_knots)]
        if self.model.shape.has_noise:
            uniforms, (centres, sides) = (
                np.random.default_rng(1).random((len(shares), self.n_observed)),
                self.model.boxes[0][:, columns, None].swapaxes(2, 3),
            )
            scores = np.sort(_scores(marginals, centres + sides * (uniforms - 0.5), backend), axis=1)
            parts.append(scores[:, (np.linspace(0, 1, self.n_knots) ** 2 * (len(shares) - 1)).round().astype(int)])
        return np.concatenate(parts, axis=1)

    def _marginals(self, columns: np.ndarray) -> Parameters:
        """Without the noise, which adds the same density to every row. Each is a group of its own."""
        model, shape = self.model, self.model.shape
        kind = {(True, True): "tied", (True, False): "full"}.get((shape.is_matrix, shape.is_tied), "diag")
        own = shape_for(kind, shape.n_components, self.n_observed, is_student=shape.is_student)
        across = columns[:, None] if shape.is_matrix else 0
        covariances = model.covariances[0][:, columns[..., None], across].swapaxes(0, 1)
        marginals = assemble(own, model.weights, model.means[0][:, columns].swapaxes(0, 1), covariances)
        marginals.tails[:] = model.tails
        return Parameters(own, marginals.table, np.arange(len(columns)))

    def _peaks(self, marginals: Parameters) -> np.ndarray:
        """Each component's weight times its greatest density, as a log."""
        from scipy.special import gammaln

        peaks = np.log(marginals.weights + 1e-300) - 0.5 * np.log(2 * np.pi * marginals.pivots).sum(axis=2)
        if self._freedom is None:
            return peaks
        half, m = self._freedom[:, 0] / 2, self.n_observed
        return peaks + gammaln(half + m / 2) - gammaln(half) - m / 2 * np.log(half)


def _scores(marginals: Parameters, rows: np.ndarray, backend: Backend) -> np.ndarray:
    flat = rows.reshape(-1, rows.shape[-1])
    sizes = np.full(len(marginals), len(flat) // len(marginals))
    return EStep(InMemory(Rows(flat, group_sizes=sizes)), backend).per_row(marginals, Task.SCORES)


def _knots(values: np.ndarray, shares: np.ndarray, n_knots: int) -> np.ndarray:
    """Each row's weighted quantiles, which crowd into the tail as the draws do."""
    orders, levels = values.argsort(axis=1), (np.arange(1, n_knots + 1) / n_knots) ** 3
    ranks, rising = shares[orders].cumsum(axis=1), np.take_along_axis(values, orders, 1)
    return np.array([np.interp(levels, *each) for each in zip(ranks, rising, strict=True)])
