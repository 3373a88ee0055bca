"""Heavy tails, as the moves see them. Moves judge by Gaussians, to which a tail would look like a cluster."""

import numpy as np


def tamed(squares: np.ndarray, tails: np.ndarray, n_features: int) -> np.ndarray:
    """The squared distances that would cost a Gaussian what these cost a t component."""
    return (1 / tails + n_features) * np.log1p(squares * tails)


def tamed_offsets(offsets: np.ndarray, whiteners: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """Components x D x rows, with the far ones drawn in."""
    white = np.einsum("sij,sjn->sin", whiteners, offsets) if whiteners.shape[2] > 1 else whiteners * offsets
    squares = (white * white).sum(axis=1, keepdims=True)
    return offsets * np.sqrt(np.fmin(tamed(squares, tails[:, None, None], offsets.shape[1]) / squares, 1.0))
