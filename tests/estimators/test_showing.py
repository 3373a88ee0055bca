"""Summaries and plots."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from fastem import GaussianMixture, plot, select
from tests import reference
from tests.backends.test_pass import model_and_rows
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


def test_binned_rows_get_one_bar_each():
    centres, counts = 0.58 + 0.004 * np.arange(29), np.round(90 * np.exp(-0.02 * (np.arange(29) - 17) ** 2))
    model = GaussianMixture(1).fit(centres, sample_weight=counts)
    heights, edges, _ = plot.density(model, centres, sample_weight=counts).patches[0].get_data()
    np.testing.assert_allclose(np.diff(edges), 0.004)
    np.testing.assert_allclose(heights[heights > 0], counts[counts > 0] / counts.sum() / 0.004)


def test_an_uneven_grid_makes_no_false_peaks():
    centimetres = (2.54 * np.random.default_rng(0).normal(67, 4, 20_000).round()).round()
    model = GaussianMixture(1).fit(centimetres)
    heights, edges, _ = plot.density(model, centimetres).patches[0].get_data()
    np.testing.assert_allclose(heights, np.diff(model.cdf(edges)) / np.diff(edges), atol=0.004)


def test_a_small_cluster_is_shown_or_said_to_be_outside():
    for distance, note in (25, "component 1 (1.5%)"), (2500, "component 1 (1.5%, outside)"):
        X = blobs((2955, [0, 0], 1), (45, [distance, distance], 1))[0]
        ax = plot.ellipses(GaussianMixture(2, random_state=0).fit(X), X)
        assert ax.get_legend().get_texts()[1].get_text() == note and (ax.get_xlim()[1] > distance) == (distance == 25)


def test_components_that_are_not_in_use_stay_out_of_the_legend():
    model = GaussianMixture.from_params([0.5, 0.5] + [0] * 10, np.arange(24).reshape(12, 2), np.ones(12), "spherical")
    assert len(plot.ellipses(model).get_legend().get_texts()) == 2
    with pytest.raises(ValueError, match="nothing to draw"):
        plot.ellipses(model, np.full((5, 2), np.nan))


def test_heavier_rows_get_larger_dots_and_ellipses_have_a_legend():
    frame = pd.DataFrame(clusters(300, 2, 2)[0], columns=["a", "b"]).assign(count=np.arange(300) % 3)
    model = GaussianMixture(2, noise=True, random_state=0).fit(frame, sample_weight="count")
    for ax in plot.pairs(model, frame, sample_weight="count")[1, 0], plot.ellipses(model, frame, sample_weight="count"):
        sizes = ax.collections[0].get_sizes()
        assert len(sizes) == 200 and sizes[1] == pytest.approx(2 * sizes[0])
    assert [text.get_text().split(" (")[0] for text in ax.get_legend().get_texts()] == [
        "component 0",
        "component 1",
        "noise",
    ]


def test_axes_show_the_bulk_and_small_clusters_but_no_wild_values():
    X = blobs((9600, [0, 0], 1), (300, [40, 0], 1), (100, [0, 0], 1e4))[0]
    model = GaussianMixture(3, random_state=0).fit(X)
    for rows in X, None:
        axes = plot.pairs(model, rows)
        (left, right), (bottom, top) = axes[1, 0].get_xlim(), axes[1, 0].get_ylim()
        assert -35 < left < -3 and 42 < right < 70 and -20 < bottom < -3 and 3 < top < 20


def test_a_hopeless_curve_does_not_flatten_the_others():
    result = select(clusters(500, 2, 3, separation=6)[0] * [1, 1000], range(1, 6), random_state=0)
    ax, best = result.plot(), min(row["adjusted"] for row in result.table_)
    assert ax.get_ylim()[0] < best < ax.get_ylim()[1] < best + 500
    assert "spherical (all higher)" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_large_models_summary_stays_short():
    weights = np.arange(1.0, 513) / (256 * 513)
    text = GaussianMixture.from_params(
        weights, np.random.default_rng(0).normal(size=(512, 39)), np.ones(512), "spherical"
    ).summary()
    assert len(text.splitlines()) < 70 and max(map(len, text.splitlines())) <= 120
    assert " 511 " in text and "other 502" in text and "first 24 columns" in text


def test_a_notebook_gets_a_table_with_names_as_text():
    names = ["<script>alert(1)</script>", "a & b", "$x$"]
    html = GaussianMixture.from_params([1], [[1, 2, 3]], [1], "spherical", columns=names).summary()._repr_html_()
    page = ElementTree.fromstring(html.replace("<br>", "<br/>"))
    assert [cell.text for cell in page.find("table/thead/tr")] == ["component", "weight", *names]
    assert [cell.text for cell in page.find("table/tbody/tr")] == ["0", "1", "1 (1)", "2 (1)", "3 (1)"]


def test_convergence_and_selection_curves_show_the_recorded_values():
    result = select(clusters(300, 2, 2, separation=9)[0], range(1, 4), "diag", random_state=0)
    np.testing.assert_array_equal(plot.convergence(result.best_).lines[0].get_ydata(), result.best_.lower_bounds_)
    np.testing.assert_array_equal(result.plot().lines[0].get_ydata()[:2], [row["bic"] for row in result.table_[:2]])
