"""Seeded data and starts that many tests share."""

import numpy as np

TYPES = ["full", "tied", "diag", "spherical"]


def clusters(n_rows, n_features, n_components, separation=3.0, seed=0):
    """Shuffled rows from correlated Gaussians whose means lie about `separation` from the origin, and their labels."""
    rng = np.random.default_rng(seed)
    means = rng.normal(0, separation / np.sqrt(n_features), (n_components, n_features))
    mixing = np.eye(n_features) + rng.normal(0, 0.3 / np.sqrt(n_features), (n_components, n_features, n_features))
    labels = rng.permutation(np.arange(n_rows) % n_components)
    X = rng.normal(size=(n_rows, n_features))
    for k in range(n_components):
        X[labels == k] = X[labels == k] @ mixing[k] + means[k]
    return X, labels


def blobs(*parts, seed=0):
    """Sorted rows, a block for each (rows, mean, standard deviation), and their labels."""
    rng = np.random.default_rng(seed)
    blocks = [rng.normal(mean, width, (n_rows, np.size(mean))) for n_rows, mean, width in parts]
    return np.vstack(blocks), np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])


def start(X, n_components, covariance_type="full"):
    """Settings that fix a whole start, for fastem and scikit-learn alike."""
    k, d = n_components, X.shape[1]
    precisions = {
        "full": np.tile(np.eye(d), (k, 1, 1)),
        "tied": np.eye(d),
        "diag": np.ones((k, d)),
        "spherical": np.ones(k),
    }
    return {
        "n_components": k,
        "covariance_type": covariance_type,
        "weights_init": np.full(k, 1 / k),
        "means_init": np.nan_to_num(np.array(X[:k], float)),
        "precisions_init": precisions[covariance_type] / 2,
    }
