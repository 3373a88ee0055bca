"""One column's density."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.arguments import Data, Weights
from ..model.univariate import Univariate
from .figures import MOST_IN_A_LEGEND, NOISE_COLOUR, axes_or_new
from .scene import Scene

_ROWS = 100_000


def density(
    model: Any, X: Data | None = None, *, column: int | str = 0, sample_weight: Weights = None, ax: Any = None
) -> Any:
    """One column's density, and each component's part of it, over a histogram.

    Parameters
    ----------
    model : GaussianMixture, StudentMixture or BayesianGaussianMixture
        A fitted model.
    X : array-like of shape (N, D), or any other source, optional
        Rows to draw too. A large source is sampled.
    column : name or position, default=0
        The column to draw.
    sample_weight : array-like of shape (N,), or a column's name, optional
        Integer weights equal repeated rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import fastem
    >>> model = fastem.GaussianMixture.from_params([1], [[0, 0]], [[1, 1]], "diag", columns=["x", "y"])
    >>> fastem.plot.density(model, column="y").get_xlabel()
    'y'
    """
    scene, ax = Scene(model, X, sample_weight, _ROWS), axes_or_new(ax)
    (index,) = scene.indices([column])
    draw_density(scene, index, ax)
    ax.set_xlabel(scene.name(index), parse_math=False)
    ax.set_ylabel("density")
    if len(scene.components) <= MOST_IN_A_LEGEND:
        ax.legend(frameon=False)
    return ax


def draw_density(scene: Scene, column: int, ax: Any) -> None:
    (low, high), (values, weights), tallest = scene.limits(column), scene.observed(column), np.inf
    if len(values):
        edges = _bin_edges(values, weights, low, high)
        heights = np.diff(_shares_under(edges, values, weights)) / np.diff(edges)
        ax.stairs(heights, edges, fill=True, color="0.8")
        tallest, low, high = 2 * heights.max() or np.inf, edges[0], edges[-1]
    grid, parts = _parts(scene, column, low, high)
    for k in scene.components:
        ax.plot(grid, parts[:, k], color=f"C{k}", linewidth=1.5, label=f"component {k}")
    if scene.noise_weight:
        ax.plot(grid, parts[:, -1], color=NOISE_COLOUR, linewidth=1.5, label="noise")
    ax.plot(grid, parts.sum(axis=1), color="black", linewidth=1, linestyle="--", label="mixture")
    ax.set_xlim(low, high)
    ax.set_ylim(0, tallest if parts.sum(axis=1).max() > tallest else None)  # a spike must not flatten the rest


def _parts(scene: Scene, column: int, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Points, which are closer near each mean, and each component's part of the density there."""
    model, mixture = scene.model, Univariate.of(scene.marginal([column]))
    close_up = (mixture.means + mixture.scales * np.linspace(-4, 4, 81 if len(model.weights_) <= 32 else 5)).ravel()
    grid = np.unique(np.clip(np.r_[np.linspace(low, high, 400), close_up], low, high))
    if scene.is_student:
        mixture = replace(mixture, freedom=model.degrees_of_freedom_[:, None])
    with np.errstate(under="ignore", over="ignore"):
        parts = (mixture.weights * np.exp(mixture.log_densities(grid))).T
    if scene.noise_weight:
        parts = np.c_[parts, np.full(len(grid), scene.noise_weight / np.ptp(model.noise_box_[:, column]))]
    return grid, parts


def _shares_under(edges: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each value is spread halfway to its neighbours, so that an uneven grid cannot beat against the bins."""
    distinct, which = np.unique(values, return_inverse=True)
    shares = np.r_[0.0, np.bincount(which, weights).cumsum() / weights.sum()]
    if len(gaps := np.diff(distinct)) < 2:
        return shares[distinct.searchsorted(edges)]
    beside = np.maximum(np.r_[0.0, gaps[:-1]], np.r_[gaps[1:], 0.0])
    halves = np.where(gaps < 1.75 * beside, gaps, beside) / 2  # a much wider gap than those beside it is a real one
    ends = np.c_[distinct - np.r_[halves[0], halves], distinct + np.r_[halves, halves[-1]]]
    return np.interp(edges, ends.ravel(), np.c_[shares[:-1], shares[1:]].ravel())


def _bin_edges(values: np.ndarray, weights: np.ndarray, low: float, high: float) -> np.ndarray:
    """Bins of rounded or binned values are whole numbers of their steps, or the histogram would have a comb's teeth."""
    n_rows = max(len(values), weights.sum() if (weights == weights.round()).all() else 0)
    bin_size, distinct = (high - low) / np.clip(2.5 * np.sqrt(n_rows), 15, 80), np.unique(values)
    if len(gaps := np.diff(distinct)):
        step = np.quantile(gaps, 0.5, method="lower")
        is_grid = len(distinct) < len(values) or (abs(gaps / step - 1) < 0.1).mean() > 0.5
        if is_grid and step > bin_size / 10:
            bin_size, start = step * np.ceil(bin_size / step), distinct[len(distinct) // 2] - step / 2
            low = start + bin_size * np.floor((low - start) / bin_size)
    return low + bin_size * np.arange(np.ceil((high - low) / bin_size) + 1)
