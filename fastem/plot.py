"""Pictures of fitted mixtures. Each function takes and returns matplotlib axes.

`X` is anything that `fit` takes. A large one is sampled, so plots stay quick.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .core.arguments import Data, Weights
from .core.rows import WEIGHT
from .fitting.sampling import Sample, draw
from .model import conditioning
from .model.batch import Batch
from .model.parameters import Parameters
from .model.shape import from_public, shape_for
from .sources.columns import column_indices
from .sources.opening import open_for_model

__all__ = ["convergence", "density", "ellipses", "pairs"]

_POINTS, _HISTOGRAM_ROWS, _PAIRED_COLUMNS = 4000, 100_000, 6
_GREY, _NOISE = "0.8", "0.45"


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib, which fastem's `plot` extra installs.") from error
    return pyplot


def _axes(ax: Any) -> Any:
    return _pyplot().subplots(layout="constrained")[1] if ax is None else ax


def _names(model: Any) -> tuple[str, ...]:
    return tuple(getattr(model, "feature_names_in_", ()))


def _indices(model: Any, columns: Sequence[int | str]) -> list[int]:
    return column_indices(columns, _names(model), model.n_features_in_)


def _name(model: Any, column: int) -> str:
    return _names(model)[column] if _names(model) else f"x{column}"


def _sample(model: Any, X: Data | None, sample_weight: Weights, size: int) -> Sample | None:
    if X is None:
        return None
    title, extras = type(model).__name__, {WEIGHT: sample_weight}
    source = open_for_model(X, title, model.n_features_in_, _names(model) or None, extras)
    with np.errstate(all="ignore"):
        return draw(source, size, 0, takes_gaps=True)[0]


def _marginal(model: Any, columns: list[int]) -> Parameters:
    shape = shape_for(model.covariance_type_, *model.means_.shape)
    widths = model.scales_ if hasattr(model, "scales_") else model.covariances_
    values = Batch.from_values(shape, model.weights_, model.means_[None], from_public(shape, widths))
    return conditioning.marginal(values, columns)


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
    (index,), ax = _indices(model, [column]), _axes(ax)
    _draw_density(model, _sample(model, X, sample_weight, _HISTOGRAM_ROWS), index, ax)
    ax.set_xlabel(_name(model, index), parse_math=False)
    ax.set_ylabel("density")
    if len(model.weights_) <= 10:
        ax.legend(frameon=False)
    return ax


def _draw_density(model: Any, sample: Sample | None, column: int, ax: Any) -> None:
    marginal, weights = _marginal(model, [column]), model.weights_
    means = marginal.means[0, :, 0]
    widths = np.broadcast_to(np.sqrt(marginal.variances[0, :, 0]), means.shape)
    shown = weights >= min(1e-3, weights.max())
    low, high = (means - 3.5 * widths)[shown].min(), (means + 3.5 * widths)[shown].max()
    tallest, noise = np.inf, getattr(model, "noise_weight_", 0.0)
    if noise >= 1e-3:
        low, high = min(low, model.noise_box_[0, column]), max(high, model.noise_box_[1, column])
    if sample is not None and (observed := ~np.isnan(sample.values[:, column])).any():
        values, shares = sample.values[observed, column], sample.weights[observed] / sample.weights[observed].sum()
        edges = _bin_edges(values, low, high)
        heights = np.histogram(values, edges, weights=shares)[0] / np.diff(edges)
        ax.stairs(heights, edges, fill=True, color=_GREY)
        tallest = 2 * heights.max() or np.inf
    close_up = (means[:, None] + widths[:, None] * np.linspace(-4, 4, 81)).ravel()
    grid = np.unique(np.clip(np.r_[np.linspace(low, high, 400), close_up], low, high))
    with np.errstate(under="ignore"):
        parts = weights / widths * _standard_density(model, (grid[:, None] - means) / widths)
    for k, part in enumerate(parts.T):
        ax.plot(grid, part, color=f"C{k}", linewidth=1.5, label=f"component {k}")
    if noise:
        parts = np.c_[parts, np.full(len(grid), noise / np.ptp(model.noise_box_[:, column]))]
        ax.plot(grid, parts[:, -1], color=_NOISE, linewidth=1.5, label="noise")
    ax.plot(grid, parts.sum(axis=1), color="black", linewidth=1, linestyle="--", label="mixture")
    ax.set_ylim(0, tallest if parts.sum(axis=1).max() > tallest else None)  # a spike must not flatten the rest


def _standard_density(model: Any, points: np.ndarray) -> np.ndarray:
    """Of each component, at points that are measured in its widths."""
    if not hasattr(model, "scales_"):
        return np.exp(-0.5 * points**2) / np.sqrt(2 * np.pi)
    from scipy import stats

    return stats.t.pdf(points, model.degrees_of_freedom_)


def _bin_edges(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Bins of rounded values are whole numbers of steps, or the histogram would have a comb's teeth."""
    bin_size, distinct = (high - low) / np.clip(2.5 * np.sqrt(len(values)), 15, 80), np.unique(values)
    step = np.median(np.diff(distinct)) if 1 < len(distinct) < len(values) else 0.0
    if step > bin_size / 10:
        bin_size = step * np.ceil(bin_size / step)
        low = distinct[0] - step / 2 + bin_size * np.floor((low - distinct[0]) / bin_size)
    return low + bin_size * np.arange(np.ceil((high - low) / bin_size) + 2)


def ellipses(model: Any, X: Data | None = None, *, columns: Sequence[int | str] = (0, 1), ax: Any = None) -> Any:
    """Two columns, with each component's ellipses at one and two standard deviations, or scales.

    Parameters
    ----------
    model : GaussianMixture, StudentMixture or BayesianGaussianMixture
        A fitted model.
    X : array-like of shape (N, D), or any other source, optional
        Rows to draw too. A large source is sampled.
    columns : two names or positions, default=(0, 1)
        The horizontal column and the vertical one.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import fastem
    >>> model = fastem.GaussianMixture.from_params([1], [[0, 0]], [[1, 1]], "diag", columns=["x", "y"])
    >>> len(fastem.plot.ellipses(model).lines)
    2
    """
    indices = _indices(model, columns)
    if len(indices) != 2:
        raise ValueError(f"ellipses draws two columns, not {len(indices)}. Use density for one, or pairs for more.")
    ax, sample = _axes(ax), _sample(model, X, None, _POINTS)
    _draw_ellipses(model, sample, _colours(model, sample), indices, ax)
    ax.set_xlabel(_name(model, indices[0]), parse_math=False)
    ax.set_ylabel(_name(model, indices[1]), parse_math=False)
    return ax


def _colours(model: Any, sample: Sample | None) -> np.ndarray | None:
    from matplotlib.colors import to_rgba_array

    palette = to_rgba_array([*(f"C{k}" for k in range(len(model.weights_))), _NOISE])
    return None if sample is None else palette[model.predict(sample.values)]


def _draw_ellipses(model: Any, sample: Sample | None, colours: np.ndarray | None, columns: list[int], ax: Any) -> None:
    from matplotlib.patheffects import withStroke

    if sample is not None:
        size = np.clip(6000 / len(sample), 2, 14)
        ax.scatter(*sample.values[:, columns].T, c=colours, s=size, alpha=0.45, linewidths=0, rasterized=True)
    marginal, angles = _marginal(model, columns), np.linspace(0, 2 * np.pi, 100)
    for k in np.flatnonzero(model.weights_ >= min(1e-4, model.weights_.max())):
        whitener = marginal.whiteners[0, 0 if marginal.shape.is_tied else k]
        ring = np.linalg.solve(
            whitener if marginal.shape.is_matrix else np.diag(whitener[:, 0]), [np.cos(angles), np.sin(angles)]
        )
        for radius, thickness in (1, 1.6), (2, 0.9):
            outline = [withStroke(linewidth=thickness + 1.5, foreground="white")]
            ax.plot(
                *(marginal.means[0, k, :, None] + radius * ring),
                color=f"C{k}",
                linewidth=thickness,
                path_effects=outline,
            )


def pairs(model: Any, X: Data | None = None, *, columns: Sequence[int | str] | None = None, axes: Any = None) -> Any:
    """A grid with each column's density on the diagonal, and each pair's ellipses below it.

    Parameters
    ----------
    model : GaussianMixture, StudentMixture or BayesianGaussianMixture
        A fitted model.
    X : array-like of shape (N, D), or any other source, optional
        Rows to draw too. A large source is sampled.
    columns : sequence of names or positions, optional
        By default, the first six.
    axes : square array of matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        With a row and a column for each of `columns`.

    Examples
    --------
    >>> import fastem
    >>> model = fastem.GaussianMixture.from_params([1], [[0, 0]], [[1, 1]], "diag", columns=["x", "y"])
    >>> fastem.plot.pairs(model).shape
    (2, 2)
    """
    indices = _indices(model, range(min(model.n_features_in_, _PAIRED_COLUMNS)) if columns is None else columns)
    n = len(indices)
    if axes is None:
        side = max(2.0 * n, 4.0)
        axes = _pyplot().subplots(n, n, figsize=(side, side), sharex="col", squeeze=False, layout="constrained")[1]
    elif np.shape(axes) != (n, n):
        raise ValueError(f"axes must be a {n} x {n} grid, but has shape {np.shape(axes)}.")
    sample = _sample(model, X, None, _POINTS)
    colours = _colours(model, sample)
    for (row, place), ax in np.ndenumerate(np.asarray(axes)):
        if place > row:
            ax.set_axis_off()
        elif place == row:
            _draw_density(model, sample, indices[row], ax)
            ax.set_yticks([])
        else:
            _draw_ellipses(model, sample, colours, [indices[place], indices[row]], ax)
        if row == n - 1:
            ax.set_xlabel(_name(model, indices[place]), parse_math=False)
        if place == 0 and row > 0:
            ax.set_ylabel(_name(model, indices[row]), parse_math=False)
    return axes


def convergence(model: Any, *, ax: Any = None) -> Any:
    """The bound after each pass of the winning run.

    Parameters
    ----------
    model : GaussianMixture, StudentMixture or BayesianGaussianMixture
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import fastem
    >>> fastem.plot.convergence(fastem.GaussianMixture().fit([1.0, 2.5, 4.5])).get_xlabel()
    'pass'
    """
    bounds, ax = model.lower_bounds_, _axes(ax)
    ax.plot(np.arange(1, len(bounds) + 1), bounds, marker="." if len(bounds) < 60 else "")
    ax.set(xlabel="pass", ylabel="lower bound" if hasattr(model, "mean_precision_") else "mean log-likelihood")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def criteria(table: list[dict[str, Any]], criterion: str, best: Any, ax: Any = None) -> Any:
    """What `select(...).plot()` draws. It shows the figure that the choice was made by."""
    ax = _axes(ax)
    (winner,) = (
        r for r in table if (r["covariance_type"], r["n_components"]) == (best.covariance_type_, best.n_components)
    )
    for kind in dict.fromkeys(row["covariance_type"] for row in table):
        rows = [row for row in table if row["covariance_type"] == kind]
        values = [row["adjusted"] for row in rows]
        ax.plot([row["n_components"] for row in rows], values, marker="o", markersize=4, label=kind)
    ax.plot(best.n_components, winner["adjusted"], "o", color="black", markersize=12, fillstyle="none", label="best")
    ax.set(xlabel="components", ylabel=f"{criterion.upper()} (lower is better)")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend(frameon=False)
    return ax
