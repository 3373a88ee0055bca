"""The M-steps of covariances that share some of their volume, shape and orientation (Celeux and Govaert, 1995).

A covariance is its volume times its axes' variances, whose product is one. Each function replaces K scatters by the
likeliest covariances that share a part. Where that has no closed form, it climbs from the previous covariances, so
the likelihood cannot fall.
"""

import math
from typing import Any

import numpy as np

from ..core.layout import Layout
from ..core.storage import Storage
from ..runtime.compiling import FLAG, INTEGERS, TABLE, helper, routine, subroutine
from ..runtime.pointers import Address, read_storage, record_reader, row_of
from .dense import add_multiple, diagonalise, dot, rotate, rotate_matrix, scaled_precision, set_identity
from .factoring import factor_covariance, whiten, work_size

_NEGLIGIBLE = 1e-14  # nats for each row

ROOM = Layout(
    weights=lambda storage: storage.n_components,  # scaled to sum to one
    volumes=lambda storage: storage.n_components,
    variances=lambda storage: storage.n_components * storage.n_features,  # along the axes
    zeros=lambda storage: (1 + storage.n_components) * storage.n_features,
    ones=lambda storage: storage.n_features,
    common=lambda storage: storage.n_features * storage.row_length,
    axes=lambda storage: storage.n_features * storage.row_length,
    work=work_size,
)
_read_room = record_reader("Room", ROOM.names)


def coupling_nanoseconds(storage: Storage) -> float:
    """A rough cost of one model, by which work is shared out."""
    return storage.n_covariance_values * (40.0 + 10 * storage.row_length)


@helper
def _most_rounds(row_length: int) -> int:
    """Wide matrices get few, and go on from there at the next step."""
    return 2 + 2000 // (row_length * row_length)


@subroutine
def _geometric_mean(values: Address, step: int, n: int) -> float:
    total = 0.0
    for j in range(n):
        total += math.log(values[j * step])
    return math.exp(total / n)


@subroutine
def _volume(storage: Any, model: Address, c: int) -> float:
    d, length = storage.n_features, storage.row_length
    return _geometric_mean(model + (storage.whiteners + c * d * length), length + storage.is_matrix, d) ** -2.0


@subroutine
def _equalise(scatters: Address, k: int, size: int, weights: Address, volumes: Address) -> None:
    """Scale each scatter from its own volume to their mean."""
    shared = dot(weights, volumes, k)
    for c in range(k):
        for i in range(size):
            scatters[c * size + i] *= shared / volumes[c]


@subroutine
def _make_proportional(scatters: Address, k: int, d: int, length: int, is_equal: bool, room: Address, at: Any) -> None:
    """Alternate between the common matrix or diagonal, and the volumes that multiply it."""
    weights, volumes, common, work, size = (
        room + at.weights,
        room + at.volumes,
        room + at.common,
        room + at.work,
        d * length,
    )
    precision = room + at.axes
    for c in range(k if is_equal else 0):
        volumes[c] = 1.0
    for _ in range(_most_rounds(length)):
        for i in range(size):
            common[i] = 0.0
        for c in range(k):
            add_multiple(common, weights[c] / volumes[c], scatters + c * size, size)
        if is_equal:
            break
        if length == 1:
            for j in range(d):
                precision[j] = 1.0 / common[j]
        elif whiten(common, 0.0, room + at.zeros, work, d):
            scaled_precision(work, room + at.ones, d, precision, work + size)
        else:
            break
        gain = 0.0
        for c in range(k):
            ratio = dot(precision, scatters + c * size, size) / d / volumes[c]
            volumes[c], gain = volumes[c] * ratio, gain + weights[c] * (ratio - 1.0) ** 2
        if gain < 1e-6 * _NEGLIGIBLE:
            break
    for c in range(k):
        for i in range(size):
            scatters[c * size + i] = volumes[c] * common[i]


@subroutine
def _measure_along(matrix: Address, axes: Address, d: int, work: Address) -> None:
    """matrix = axes @ matrix @ axes'"""
    for j in range(d):
        for i in range(d):
            work[j * d + i] = dot(axes + j * d, matrix + i * d, d)
    for j in range(d):
        for i in range(j + 1):
            matrix[j * d + i] = matrix[i * d + j] = dot(work + j * d, axes + i * d, d)


@subroutine
def _compose(matrix: Address, axes: Address, variances: Address, d: int) -> None:
    """The matrix that has these variances along the rows of `axes`."""
    for j in range(d):
        for i in range(j + 1):
            matrix[j * d + i] = 0.0
        for axis in range(d):
            add_multiple(matrix + j * d, variances[axis] * axes[axis * d + j], axes + axis * d, j + 1)
        for i in range(j):
            matrix[i * d + j] = matrix[j * d + i]


@subroutine
def _share_eigenvalues(
    scatters: Address, k: int, d: int, is_equal: bool, all_axes: Address, room: Address, at: Any
) -> None:
    """Each scatter keeps its own axes, for which `all_axes` holds a guess. Long axes go with long ones."""
    for c in range(k):
        matrix, axes, variances = scatters + c * d * d, all_axes + c * d * d, room + (at.variances + c * d)
        _measure_along(matrix, axes, d, room + at.work)
        diagonalise(matrix, axes, d, 0.0)
        for j in range(d):  # sort by insertion
            variances[j] = matrix[j * d + j]
            for i in range(j, 0, -1):
                if variances[i] < variances[i - 1]:
                    variances[i], variances[i - 1] = variances[i - 1], variances[i]
                    rotate(axes + i * d, axes + (i - 1) * d, 1, d, 0.0, 1.0)
    _make_proportional(room + at.variances, k, d, 1, is_equal, room, at)
    for c in range(k):
        _compose(scatters + c * d * d, all_axes + c * d * d, room + (at.variances + c * d), d)


@helper
def _turn_pair(scatters: Address, k: int, d: int, p: int, q: int, pulls: Address, axes: Address) -> float:
    """Turn two common axes to their best angle for the present variances. Returns about what that gains."""
    along = across = 0.0
    for c in range(k):
        matrix = scatters + c * d * d
        first, second = matrix[p * d + p], matrix[q * d + q]
        contrast = pulls[c] * (1.0 / first - 1.0 / second)
        along, across = along + 0.5 * contrast * (second - first), across + contrast * matrix[p * d + q]
    angle = 0.5 * math.atan2(across, along)
    cosine, sine = math.cos(angle), math.sin(angle)
    for c in range(k):
        rotate_matrix(scatters + c * d * d, d, p, q, cosine, sine)
    rotate(axes + p * d, axes + q * d, 1, d, cosine, sine)
    return angle * across


@subroutine
def _share_axes(scatters: Address, k: int, d: int, is_equal: bool, previous: Address, room: Address, at: Any) -> None:
    """Flury and Gautschi's rotations. They start from the axes that the `previous` covariances have in common."""
    weights, volumes, common, axes, size = room + at.weights, room + at.volumes, room + at.common, room + at.axes, d * d
    variances = room + at.variances
    for i in range(size):
        common[i] = 0.0
    for c in range(k):  # in uneven parts, so that two crossed components do not add up to a sphere
        add_multiple(common, weights[c] * (1.0 + 0.618 * c % 1.0) / volumes[c], previous + c * size, size)
    set_identity(axes, d)
    diagonalise(common, axes, d, 0.0)
    for c in range(k):
        _measure_along(scatters + c * size, axes, d, room + at.work)
    for _ in range(_most_rounds(d)):
        pulls, gain = variances, 0.0
        for c in range(k):  # with equal volumes, a wide scatter pulls harder
            volumes[c] = _geometric_mean(scatters + c * size, d + 1, d) if is_equal else 1.0
        for c in range(k):
            pulls[c] = weights[c] * volumes[c] / dot(weights, volumes, k)
        for p in range(d):
            for q in range(p):
                gain += _turn_pair(scatters, k, d, p, q, pulls, axes)
        if gain < _NEGLIGIBLE:
            break
    for c in range(k):
        for j in range(d):
            variances[c * d + j] = scatters[c * size + j * d + j]
        volumes[c] = _geometric_mean(variances + c * d, 1, d)
    if is_equal:
        _equalise(variances, k, d, weights, volumes)
    for c in range(k):
        _compose(scatters + c * size, axes, variances + c * d, d)


@routine(INTEGERS, INTEGERS, FLAG, FLAG, FLAG, TABLE, TABLE, TABLE, TABLE)
def couple_models(
    fields: np.ndarray,
    places: np.ndarray,
    shares_volume: bool,
    shares_shape: bool,
    shares_axes: bool,
    models: np.ndarray,
    previous: np.ndarray,
    own_axes: np.ndarray,
    rooms: np.ndarray,
) -> None:
    """Change factored models in place. Diagonals share their axes. `rooms` has one row, of zeros."""
    storage, at, room = read_storage(fields), _read_room(places), row_of(rooms, 0)
    k, d, length = storage.n_components, storage.n_features, storage.row_length
    weights, volumes = room + at.weights, room + at.volumes
    for j in range(d):
        room[at.ones + j] = 1.0
    for m in range(models.shape[0]):
        model, before, total = row_of(models, m), row_of(previous, m), 0.0
        scatters = model + storage.covariances
        for c in range(k):
            total += model[c] + 1e-300
        for c in range(k):
            weights[c], volumes[c] = (model[c] + 1e-300) / total, _volume(storage, before, c)
        if shares_shape and shares_axes:
            _make_proportional(scatters, k, d, length, shares_volume, room, at)
        elif shares_shape:
            _share_eigenvalues(scatters, k, d, shares_volume, row_of(own_axes, m), room, at)
        elif shares_axes and storage.is_matrix:
            _share_axes(scatters, k, d, shares_volume, before + storage.covariances, room, at)
        else:
            for c in range(k):
                volumes[c] = _volume(storage, model, c)
            _equalise(scatters, k, d * length, weights, volumes)
        for c in range(k):
            factor_covariance(storage, model, c, 0.0, room + at.zeros, room + at.work)
