"""Slow, obvious EM with missing values, which shares no code with fastem. Covariances are K x D x D."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal


def as_matrices(covariances, covariance_type, k, d):
    if covariance_type in ("full", "tied"):
        return np.broadcast_to(covariances, (k, d, d))
    return np.reshape(covariances, (k, -1, 1)) * np.eye(d)


def parameters_of(model):
    return model.weights_, model.means_, as_matrices(model.covariances_, model.covariance_type, *model.means_.shape)


def patterns(X):
    patterns, which = np.unique(~np.isnan(X), axis=0, return_inverse=True)
    return [(seen, which.ravel() == number) for number, seen in enumerate(patterns)]


def log_joint(X, weights, means, covariances):
    """log(weight x density of the observed columns), shape (N, K)."""
    logs = np.tile(np.log(weights), (len(X), 1))
    for seen, rows in patterns(X):
        for k in range(len(weights) if seen.any() else 0):
            logs[rows, k] += multivariate_normal(means[k, seen], covariances[k][np.ix_(seen, seen)]).logpdf(
                X[rows][:, seen]
            )
    return logs


def responsibilities(X, *parameters):
    logs = log_joint(X, *parameters)
    return np.exp(logs - logsumexp(logs, axis=1, keepdims=True))


def completed(X, mean, covariance, shares):
    """The rows with conditional means in their gaps, and the conditional covariances summed by `shares`."""
    filled, extra = X.copy(), np.zeros_like(covariance)
    for seen, rows in patterns(X):
        slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[np.ix_(seen, ~seen)])
        filled[np.ix_(rows, ~seen)] = mean[~seen] + (X[rows][:, seen] - mean[seen]) @ slopes
        extra[np.ix_(~seen, ~seen)] += shares[rows].sum() * (
            covariance[np.ix_(~seen, ~seen)] - covariance[np.ix_(~seen, seen)] @ slopes
        )
    return filled, extra


def em_step(X, weights, means, covariances, covariance_type, row_weights=None):
    """The next weights, means and covariances, and the mean log-likelihood before the step."""
    X = np.asarray(X, float)
    row_weights = (np.ones(len(X)) if row_weights is None else row_weights) * ~np.isnan(X).all(axis=1)
    shares = responsibilities(X, weights, means, covariances) * row_weights[:, None]
    score = np.average(logsumexp(log_joint(X, weights, means, covariances), axis=1), weights=row_weights)
    counts, new_means, scatters = shares.sum(axis=0), [], []
    for k, count in enumerate(counts):
        filled, extra = completed(X, means[k], covariances[k], shares[:, k])
        new_means.append(shares[:, k] @ filled / count)
        scatters.append((((filled - new_means[k]).T * shares[:, k]) @ (filled - new_means[k]) + extra) / count)
    variances = np.einsum("kii->ki", scatters)
    pooled = {
        "full": scatters,
        "tied": np.average(scatters, 0, counts),
        "diag": variances,
        "spherical": variances.mean(axis=1),
    }
    new_covariances = as_matrices(pooled[covariance_type], covariance_type, *means.shape)
    return counts / counts.sum(), np.array(new_means), new_covariances, score


def random_model(covariance_type, k, d, separation=3.0, seed=0):
    """Arguments for `GaussianMixture.from_params`."""
    rng = np.random.default_rng(seed)
    roots = np.eye(d) + rng.normal(0, 0.3 / np.sqrt(d), (k, d, d))
    full, variances = roots @ roots.swapaxes(1, 2), rng.uniform(0.5, 1.5, (k, d))
    kinds = {"full": full, "tied": full[0], "diag": variances, "spherical": variances[:, 0]}
    covariances = kinds[covariance_type]
    return rng.dirichlet(np.full(k, 10.0)), rng.normal(0, separation / np.sqrt(d), (k, d)), covariances, covariance_type
