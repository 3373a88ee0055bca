"""The course of a fit, and of a selection."""

from typing import Any

import numpy as np

from .figures import axes_or_new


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
    bounds, ax = model.lower_bounds_, axes_or_new(ax)
    ax.plot(np.arange(1, len(bounds) + 1), bounds, marker="." if len(bounds) < 60 else "")
    ax.set(xlabel="pass", ylabel="lower bound" if hasattr(model, "mean_precision_") else "mean log-likelihood")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def criteria(table: list[dict[str, Any]], criterion: str, best: Any, ax: Any = None) -> Any:
    """What `select(...).plot()` draws. It shows the figure that the choice was made by."""
    ax = axes_or_new(ax)
    (winner,) = (
        r for r in table if (r["covariance_type"], r["n_components"]) == (best.covariance_type_, best.n_components)
    )
    for number, kind in enumerate(dict.fromkeys(row["covariance_type"] for row in table)):
        rows = [row for row in table if row["covariance_type"] == kind]
        values = [row["adjusted"] for row in rows]
        ax.plot(
            [row["n_components"] for row in rows],
            values,
            color=f"C{number}",
            marker="os"[number // 10],
            markersize=4,
            label=kind,
        )
    ax.plot(best.n_components, winner["adjusted"], "o", color="black", markersize=12, fillstyle="none", label="best")
    ax.set(xlabel="components", ylabel=f"{criterion.upper()} (lower is better)")
    ax.xaxis.get_major_locator().set_params(integer=True)
    top = ax.set_ylim(_contested_range(np.array([row["adjusted"] for row in table])))[1]
    for line in ax.lines[-number - 2 :]:
        line.set_label(line.get_label() + " (all higher)" * bool(np.min(line.get_ydata()) > top))
    ax.legend(fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _contested_range(values: np.ndarray) -> tuple[float, float] | None:
    """Around the better candidates, so that hopeless ones run off the top and do not flatten them."""
    if len(values := np.sort(values[np.isfinite(values)])) < 4:
        return None
    best, span = values[0], min(values[-1] - values[0], max(3 * (values[len(values) // 3] - values[0]), 20.0))
    return (best - 0.07 * span, best + 1.05 * span) if span > 0 else None
