"""Pairs of columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arguments import Data, Weights
from .figures import MOST_IN_A_LEGEND, NOISE_COLOUR, axes_or_new, pyplot
from .histogram import draw_density
from .scene import Scene

_POINTS, _PAIRED_COLUMNS = 4000, 6


def ellipses(
    model: Any,
    X: Data | None = None,
    *,
    columns: Sequence[int | str] = (0, 1),
    sample_weight: Weights = None,
    ax: Any = None,
) -> Any:
    """Two columns, with each component's ellipses at one and two standard deviations, or scales.

    Parameters
    ----------
    model : GaussianMixture, StudentMixture or BayesianGaussianMixture
        A fitted model.
    X : array-like of shape (N, D), or any other source, optional
        Rows to draw too. A large source is sampled.
    columns : two names or positions, default=(0, 1)
        The horizontal column and the vertical one.
    sample_weight : array-like of shape (N,), or a column's name, optional
        Heavier rows get larger dots.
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
    scene = Scene(model, X, sample_weight, _POINTS)
    if len(indices := scene.indices(columns)) != 2:
        raise ValueError(f"ellipses draws two columns, not {len(indices)}. Use density for one, or pairs for more.")
    _draw_ellipses(scene, _dots(scene), indices, ax := axes_or_new(ax))
    ax.set_xlabel(scene.name(indices[0]), parse_math=False)
    ax.set_ylabel(scene.name(indices[1]), parse_math=False)
    _draw_legend(scene, indices, ax, framealpha=0.85)
    return ax


def _dots(scene: Scene) -> dict[str, Any]:
    """Each row's colour and size."""
    from matplotlib.colors import to_rgba_array

    if (sample := scene.sample) is None:
        return {}
    palette = to_rgba_array([*(f"C{k}" for k in range(len(scene.model.weights_))), NOISE_COLOUR])
    sizes = np.clip(6000 / len(sample), 2, 14) * np.clip(sample.weights / sample.weights.mean(), 0.1, 20)
    return {"c": palette[scene.model.predict(sample.values)], "s": sizes}


def _draw_ellipses(scene: Scene, dots: dict[str, Any], columns: list[int], ax: Any) -> None:
    from matplotlib.patheffects import withStroke

    if scene.sample is not None:
        ax.scatter(*scene.sample.values[:, columns].T, **dots, alpha=0.45, linewidths=0, rasterized=True)
    marginal, angles = scene.marginal(columns), np.linspace(0, 2 * np.pi, 100)
    for k in scene.components:
        whitener = marginal.whiteners[0, 0 if marginal.shape.is_tied else k]
        whitener = whitener if marginal.shape.is_matrix else np.diag(whitener[:, 0])
        ring = np.linalg.solve(whitener, [np.cos(angles), np.sin(angles)])
        for radius, thickness in (1, 1.6), (2, 0.9):
            outline = [withStroke(linewidth=thickness + 1.5, foreground="white")]
            points = marginal.means[0, k, :, None] + radius * ring
            ax.plot(*points, color=f"C{k}", linewidth=thickness, path_effects=outline)
    ax.set(xlim=scene.limits(columns[0]), ylim=scene.limits(columns[1]))


def _draw_legend(scene: Scene, columns: list[int], ax: Any, **style: Any) -> None:
    from matplotlib.lines import Line2D

    if len(scene.components) > MOST_IN_A_LEGEND:
        return
    weights, means = scene.model.weights_, scene.model.means_[:, columns]
    low, high = np.transpose([scene.limits(column) for column in columns])
    notes = np.where(((low <= means) & (means <= high)).all(axis=1), "", ", outside")
    keys = [
        Line2D([], [], color=f"C{k}", label=f"component {k} ({weights[k]:.1%}{notes[k]})") for k in scene.components
    ]
    if scene.noise_weight:
        keys.append(
            Line2D([], [], color=NOISE_COLOUR, marker=".", linestyle="", label=f"noise ({scene.noise_weight:.1%})")
        )
    ax.legend(handles=keys, fontsize="small", **style)


def pairs(
    model: Any,
    X: Data | None = None,
    *,
    columns: Sequence[int | str] | None = None,
    sample_weight: Weights = None,
    axes: Any = None,
) -> Any:
    """A grid with each column's density on the diagonal, and each pair's ellipses below it.

    Parameters
    ----------
    model : GaussianMixture, StudentMixture or BayesianGaussianMixture
        A fitted model.
    X : array-like of shape (N, D), or any other source, optional
        Rows to draw too. A large source is sampled.
    columns : sequence of names or positions, optional
        By default, the first six.
    sample_weight : array-like of shape (N,), or a column's name, optional
        Heavier rows get larger dots.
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
    scene = Scene(model, X, sample_weight, _POINTS)
    indices = scene.indices(range(min(model.n_features_in_, _PAIRED_COLUMNS)) if columns is None else columns)
    n, dots = len(indices), _dots(scene)
    if axes is None:
        side = max(2.0 * n, 4.0)
        axes = pyplot().subplots(n, n, figsize=(side, side), sharex="col", squeeze=False, layout="constrained")[1]
    elif np.shape(axes) != (n, n):
        raise ValueError(f"axes must be a {n} x {n} grid, but has shape {np.shape(axes)}.")
    for (row, place), ax in np.ndenumerate(np.asarray(axes)):
        if place > row:
            ax.set_axis_off()
        elif place == row:
            draw_density(scene, indices[row], ax)
            ax.set_yticks([])
        else:
            _draw_ellipses(scene, dots, [indices[place], indices[row]], ax)
        if row == n - 1:
            ax.set_xlabel(scene.name(indices[place]), parse_math=False)
        if place == 0 and row > 0:
            ax.set_ylabel(scene.name(indices[row]), parse_math=False)
    if n > 1:
        _draw_legend(scene, indices, np.asarray(axes)[0, -1], frameon=False, loc="upper right")
    return axes
