"""Sorting rows by which of their values are missing."""

import numpy as np


def patterns_of(is_missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different rows of a mask, and each row's number among them."""
    if not is_missing.any():
        return is_missing[:1], np.zeros(len(is_missing), np.int64)
    keys = np.packbits(is_missing, axis=1)
    keys = np.ascontiguousarray(np.pad(keys, ((0, 0), (0, -keys.shape[1] % 8))))
    whole = keys.view(np.uint64 if keys.shape[1] == 8 else f"V{keys.shape[1]}")[:, 0]  # numbers sort faster than bytes
    _, firsts, numbers = np.unique(whole, return_index=True, return_inverse=True)
    return is_missing[firsts], numbers
