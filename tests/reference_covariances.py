"""mclust's 14 M-steps, slowly, from Celeux and Govaert (1995). Scatters and results are K x D x D."""

import numpy as np
from scipy.linalg import expm
from scipy.optimize import minimize

CODES = ["EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"]
ALIASES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}


def volumes(matrices):
    return np.exp(np.linalg.slogdet(matrices)[1] / matrices.shape[-1])[..., None, None]


def diagonals(matrices):
    return matrices * np.eye(matrices.shape[-1])


def cost(covariances, scatters, counts):
    """What the M-step minimises."""
    each = np.linalg.slogdet(covariances)[1] + np.einsum("kii->k", np.linalg.solve(covariances, scatters))
    return np.average(each, weights=counts)


def _in_place(letters, scatters, counts):
    """For the first two letters, with every scatter left on its own axes."""
    d = scatters.shape[-1]
    if letters[1] == "I":
        scatters, letters = np.einsum("kii->k", scatters)[:, None, None] / d * np.eye(d), letters[0] * 2
    if letters == "VV":
        return scatters
    if letters == "EE":
        return np.broadcast_to(np.average(scatters, 0, counts), scatters.shape)
    if letters == "EV":
        return scatters / volumes(scatters) * np.average(volumes(scatters), 0, counts)
    sizes = np.ones((len(counts), 1, 1))
    for _ in range(200):
        common = np.average(scatters / sizes, 0, counts)
        sizes = np.einsum("kii->k", np.linalg.solve(common, scatters))[:, None, None] / d
    return sizes * common


def _on_common_axes(letters, scatters, counts, previous):
    """By a general optimiser, over rotations of the previous axes."""
    d = scatters.shape[-1]

    def covariances(angles):
        skew = np.zeros((d, d))
        skew[np.triu_indices(d, 1)] = angles
        axes = np.linalg.eigh(previous[0])[1] @ expm(skew - skew.T)
        return axes @ _in_place(letters, diagonals(axes.T @ scatters @ axes), counts) @ axes.T

    angles = np.zeros(d * (d - 1) // 2)
    if d > 1:
        angles = minimize(lambda each: cost(covariances(each), scatters, counts), angles, jac="3-point", tol=1e-10).x
    return covariances(angles)


def constrained(covariance_type, scatters, counts, previous):
    code = ALIASES.get(covariance_type, covariance_type)
    if code[2] == "I":
        return _in_place(code[:2], diagonals(scatters), counts)
    if code in ("EVE", "VVE"):
        return _on_common_axes(code[:2], scatters, counts, previous)
    if code in ("EEV", "VEV"):
        variances, axes = np.linalg.eigh(scatters)
        return (
            axes @ _in_place(code[:2], variances[..., None] * np.eye(scatters.shape[-1]), counts) @ axes.swapaxes(1, 2)
        )
    return _in_place(code[:2], scatters, counts)


def assert_obeys(code, covariances, tolerance=1e-8):
    """From the meaning of each letter, and not from an M-step."""
    sizes, d = volumes(covariances), covariances.shape[-1]
    unit = covariances / sizes
    shapes = np.linalg.eigvalsh(unit)
    pairs = {
        "E??": (sizes, sizes[0]),
        "?I?": (shapes, 1.0),
        "?E?": (shapes, shapes[0]),
        "??I": (unit, diagonals(unit)),
        "??E": (unit @ unit[:, None], unit[:, None] @ unit),  # matrices on the same axes commute
        "?EE": (unit, unit[0]),
        "?EI": (unit, unit[0]),
    }
    for pattern, (found, wanted) in pairs.items():
        if all(letter in ("?", own) for letter, own in zip(pattern, code, strict=True)):
            assert abs(found - wanted).max() <= d * tolerance * abs(found).max(), (code, pattern)
