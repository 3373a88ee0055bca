"""A fitted model as text."""

import numpy as np

from ..fitting.fitted import Fitted
from ..model.criteria import criterion


class Summary(str):
    """Text that shows as itself at a prompt."""

    def __repr__(self) -> str:
        return str(self)


def _mean_and_width(mean: float, width: float) -> str:
    """The mean gets as many digits as its width makes meaningful."""
    digits = int(np.clip(3 + np.log10(abs(mean) / width + 1), 4, 15))
    return f"{mean:.{digits}g} ({width:.3g})"


def _table(state: Fitted, weights: np.ndarray) -> list[str]:
    model = state.parameters
    names = [name if name.isprintable() else repr(name) for name in state.names or ()]
    names = names or [f"x{j}" for j in range(model.shape.n_features)]
    widths = np.broadcast_to(np.sqrt(model.variances[0]), model.means[0].shape)
    rows = [["component", "weight", *names]]
    for k, (weight, means) in enumerate(zip(weights, model.means[0], strict=True)):
        rows.append([f"{k}{'*' * bool(state.degenerate[k])}", f"{weight:.4g}", *map(_mean_and_width, means, widths[k])])
    if model.shape.is_student:
        for row, cell in zip(rows, ["freedom", *(f"{1 / tail:.3g}" for tail in model.tails[0])], strict=True):
            row.insert(2, cell)
    if model.shape.has_noise:
        rows.append(["noise", f"{model.noise_weights[0, 0]:.4g}", *[""] * (len(rows[0]) - 2)])
    if len(rows[0]) > max(len(rows), 7):  # many columns read better downwards
        rows = [list(column) for column in zip(*rows, strict=True)]
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(sizes[0]), *map(str.rjust, row[1:], sizes[1:])]).rstrip() for row in rows]


def summarise(title: str, state: Fitted, weights: np.ndarray) -> Summary:
    shape, n_passes = state.parameters.shape, len(state.bounds)
    lines = [
        f"{title}: {shape.n_components} {shape.covariance.name} components{' and noise' * shape.has_noise}, "
        f"{shape.n_features} columns, {state.n_parameters} free parameters"
    ]
    if n_passes:
        rows = f", on {state.seen:,.10g} rows" if state.seen else ""
        lines.append(f"{'Converged' if state.converged else 'Not converged'} at pass {n_passes}{rows}")
    if n_passes and state.posterior is not None:
        lines.append(f"Lower bound {state.bounds[-1]:.2f}")
    elif state.seen and n_passes > (0 if state.converged else 1):
        total = state.bounds[-1] * state.seen
        values = (
            f"{name.upper()} {criterion(name, state.n_parameters, total, state.seen):.1f}" for name in ("bic", "aic")
        )
        lines.append(f"Log-likelihood {total:.2f}, {', '.join(values)}")
    width = "scale" if shape.is_student else "standard deviation"
    notes = ["", f"Each cell is a mean (and {width})." + " * is degenerate." * bool(state.degenerate.any())]
    return Summary("\n".join([*lines, "", *_table(state, weights), *notes]))
