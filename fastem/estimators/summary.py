"""A fitted model as text, and as HTML."""

from html import escape
from textwrap import wrap

import numpy as np

from ..fitting.fitted import Fitted
from ..model.criteria import criterion

_MOST_COMPONENTS, _MOST_COLUMNS, _MOST_LETTERS = 20, 24, 60
_WIDTH = 120  # letters


class Summary(str):
    """Text that shows as itself at a prompt, and as a table in a notebook."""

    html = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


def _mean_and_width(mean: float, width: float) -> str:
    """The mean gets as many digits as its width makes meaningful."""
    digits = int(np.clip(3 + np.log10(abs(mean) / width + 1), 4, 15))
    return f"{mean:.{digits}g} ({width:.3g})"


def _shown(name: str) -> str:
    name = name if name.isprintable() else repr(name)
    return name if len(name) <= _MOST_LETTERS else name[: _MOST_LETTERS - 1] + "\u2026"


def _cells(state: Fitted, weights: np.ndarray, components: np.ndarray) -> list[list[str]]:
    """A heading, and a row for each of these components and for any noise."""
    model, d = state.parameters, min(state.parameters.shape.n_features, _MOST_COLUMNS)
    names = list(map(_shown, (state.names or ())[:d])) or [f"x{j}" for j in range(d)]
    widths = np.broadcast_to(np.sqrt(model.variances[0]), model.means[0].shape)
    rows = [["component", "weight", *["freedom"] * model.shape.is_student, *names]]
    for k in components.tolist():
        freedom = [f"{1 / tail:.4g}" for tail in model.tails[0, k : k + 1]]
        values = map(_mean_and_width, model.means[0, k, :d], widths[k])
        rows.append([f"{k}{'*' * bool(state.degenerate[k])}", f"{weights[k]:.4g}", *freedom, *values])
    if model.shape.has_noise:
        rows.append(["noise", f"{model.noise_weights[0, 0]:.4g}", *[""] * (len(rows[0]) - 2)])
    return rows


def _as_text(rows: list[list[str]]) -> list[str]:
    """A table that is too wide goes on underneath, with its first column repeated."""
    columns = [[cell.rjust(max(map(len, column))) for cell in column] for column in zip(*rows, strict=True)]
    first = [row[0].ljust(len(columns[0][0])) for row in rows]
    blocks = [first]
    for column in columns[1:]:
        if len(blocks[-1][0]) + 2 + len(column[0]) > _WIDTH:
            blocks.append(first)
        blocks[-1] = [f"{line}  {cell}" for line, cell in zip(blocks[-1], column, strict=True)]
    return [line.rstrip() for block in blocks for line in ("", *block)]


def _as_html(above: list[str], rows: list[list[str]], below: list[str]) -> str:
    """The classes keep notebooks from reading a name with dollar signs as mathematics."""
    head = "".join(f"<th>{escape(cell)}</th>" for cell in rows[0])
    body = "".join(
        f"<tr><th>{escape(first)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in rest)}</tr>"
        for first, *rest in rows[1:]
    )
    start, end = ("<br>".join(map(escape, lines)) for lines in (above, below))
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{start}</p>{table}<p>{end}</p></div>'


def _notes(state: Fitted, weights: np.ndarray, components: np.ndarray) -> list[str]:
    shape, n_degenerate = state.parameters.shape, int(state.degenerate.sum())
    width = "scale" if shape.is_student else "standard deviation"
    notes = [f"Each cell is a mean (and {width})." + " * is degenerate." * bool(n_degenerate)]
    if len(others := np.delete(weights, components)):
        notes.append(f"These are the {len(components)} heaviest components.")
        notes[-1] += f" The other {len(others):,} weigh {others.min():.2g} to {others.max():.2g} each."
        notes[-1] += f" Of all, {n_degenerate:,} are degenerate." * bool(n_degenerate)
    if shape.n_features > _MOST_COLUMNS:
        notes.append(f"These are the first {_MOST_COLUMNS} columns. `marginal` gives the model of any others.")
    return notes


def summarise(title: str, state: Fitted, weights: np.ndarray) -> Summary:
    shape, n_passes = state.parameters.shape, len(state.bounds)
    lines = [
        f"{title}: {shape.n_components} {shape.covariance.name} components{' and noise' * shape.has_noise}, "
        f"{shape.n_features} columns, {state.n_parameters} free parameters"
    ]
    if n_passes:
        seen = f", on {state.seen:,.0f} rows" if state.seen else ""
        lines.append(f"{'Converged' if state.converged else 'Not converged'} at pass {n_passes}{seen}")
    if n_passes and state.posterior is not None:
        lines.append(f"Lower bound {state.bounds[-1]:.2f}")
    elif state.seen and n_passes > (0 if state.converged else 1):
        total = state.bounds[-1] * state.seen
        values = (
            f"{name.upper()} {criterion(name, state.n_parameters, total, state.seen):.1f}" for name in ("bic", "aic")
        )
        lines.append(f"Log-likelihood {total:.2f}, {', '.join(values)}")
    is_many = shape.n_components > _MOST_COMPONENTS
    components = np.argsort(-weights, kind="stable")[: _MOST_COMPONENTS // 2] if is_many else np.arange(len(weights))
    rows, notes = _cells(state, weights, components), _notes(state, weights, components)
    if len(rows[0]) > max(len(rows), 7):  # many columns read better downwards
        rows = [list(column) for column in zip(*rows, strict=True)]
    summary = Summary(
        "\n".join([*lines, *_as_text(rows), "", *(part for note in notes for part in wrap(note, _WIDTH))])
    )
    summary.html = _as_html(lines, rows, notes)
    return summary
