"""Summaries and plots."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from fastem import GaussianMixture, plot, select
from tests import reference
from tests.backends.cpu.test_pass import model_and_rows
from tests.data import TYPES, blobs, clusters


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def test_the_summary_has_names_criteria_and_convergence():
    frame = pd.DataFrame(blobs((100, [0, 1.7e9], 1), (300, [9, 1.7e9 + 40], 1))[0], columns=["size", "when\nseen"])
    model = GaussianMixture(2, random_state=0).fit(frame)
    text = model.summary()
    for part in (
        "size",
        "'when\\nseen'",
        "Converged",
        f"BIC {model.bic(frame):.1f}",
        "0.75",
        f"{model.means_[1, 1]:.2f}",
    ):
        assert part in text
    assert repr(text) == str(text)


@pytest.mark.parametrize("kind", TYPES)
def test_the_density_curve_is_the_marginal_and_the_histogram_has_area_one(kind):
    model, X = model_and_rows(kind, 5000, 3, 2)
    ax = pyplot.subplots()[1]
    assert plot.density(model, X, column=1, ax=ax) is ax
    grid, curve = ax.lines[-1].get_data()
    np.testing.assert_allclose(curve, np.exp(model.marginal(1).score_samples(grid)))
    heights, edges, _ = ax.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("kind", TYPES)
def test_ellipses_lie_one_and_two_deviations_out(kind):
    model, X = model_and_rows(kind, 300_000, 3, 2)
    ax = plot.ellipses(model, X, columns=(2, 0))
    _, means, covariances = reference.parameters_of(model.marginal([2, 0]))
    for number, line in enumerate(ax.lines):
        apart = line.get_xydata() - means[number // 2]
        squares = np.einsum("ni,ij,nj->n", apart, np.linalg.inv(covariances[number // 2]), apart)
        np.testing.assert_allclose(squares, (1 + number % 2) ** 2)
    assert len(ax.lines) == 4
    assert 3000 < len(ax.collections[0].get_offsets()) < 5000


def test_column_names_are_drawn_as_text():
    frame = pd.DataFrame(clusters(200, 3, 2)[0], columns=[r"$\oops{$", "a_$b$", "c"])
    axes = plot.pairs(GaussianMixture(2, random_state=0).fit(frame), frame)
    axes[0, 0].figure.savefig(io.BytesIO())
    assert [ax.get_xlabel() for ax in axes[-1]] == list(frame)


def test_convergence_and_selection_curves_show_the_recorded_values():
    result = select(clusters(300, 2, 2, separation=9)[0], range(1, 4), "diag", random_state=0)
    np.testing.assert_array_equal(plot.convergence(result.best_).lines[0].get_ydata(), result.best_.lower_bounds_)
    np.testing.assert_array_equal(result.plot().lines[0].get_ydata()[:2], [row["bic"] for row in result.table_[:2]])
