"""`converged_` means that the optimum is reached."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit
from scipy.stats import norm

from fastem import ConvergenceWarning
from tests.data import blobs, clusters

from .common import SMALL, assert_finds, both_sizes, every_type, fit, log_likelihood, seeds, triangle


def best_likelihood(x, weight, means, widths):
    """The optimum of two components in one column, found without EM."""

    def loss(p):
        first, second = norm.pdf(x, p[1], np.exp(p[3])), norm.pdf(x, p[2], np.exp(p[4]))
        return -np.log(expit(p[0]) * first + expit(-p[0]) * second).mean()

    return -minimize(loss, [logit(weight), *means, *np.log(widths)], method="BFGS", options={"gtol": 1e-7}).fun


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_rows", "accelerate"), [(2000, True), (2000, False), (50_000, True)])
def test_a_long_plateau_is_crossed(dtype, n_rows, accelerate):
    X = blobs((n_rows * 3 // 4, [0], 1), (n_rows // 4, [2], 0.8))[0].astype(dtype)
    model = fit(X, 2, accelerate=accelerate)
    assert model.converged_
    assert (
        log_likelihood(model, X) > best_likelihood(X[:, 0].astype(float), 0.75, [0, 2], [1, 0.8]) - 0.005 * 5 / n_rows
    )


@every_type
@both_sizes
def test_the_exact_saddle_is_left(kind, n_rows):
    X, truth = triangle(n_rows)
    assert_finds(fit(X, 3, kind, init_responsibilities=np.full((n_rows, 3), 1 / 3)), X, truth)


@every_type
@seeds(3)
def test_one_random_start_does_not_stop_near_the_saddle(kind, seed):
    X, truth = blobs((SMALL, [0, 0], 1), (SMALL, [15, 3], 1), seed=seed)
    assert_finds(fit(X, 2, kind, seed, init_params="random", n_init=1), X, truth)


@both_sizes
def test_running_out_of_passes_warns_once(n_rows):
    with pytest.warns(ConvergenceWarning, match="max_iter=2") as caught:
        model = fit(clusters(n_rows, 2, 3, separation=1.5)[0], 3, max_iter=2)
    assert len(caught) == 1
    assert not model.converged_
    assert model.n_iter_ == len(model.lower_bounds_) == 2
