"""Values that are hidden by a mask, or stored as other numbers than they stand for."""

from collections import deque

import netCDF4
import numpy as np
import pytest
from astropy import table, units
from astropy.io import fits
from astropy.utils.masked import Masked
from numpy.testing import assert_array_equal

from fastem import GaussianMixture

from .fits import assert_same_fit, fitted, with_gaps
from .test_memory import MEGABYTE, peak_bytes

GAPPY = np.ma.masked_equal([[1.0, 2.0], [-99.0, 4.0]], -99)


def as_read(X):
    """With 777 for each gap."""
    return GaussianMixture.from_params([1], [[777, 777]], [1], "spherical").impute(X)


class Wrapper:
    def __array__(self, dtype=None, copy=None):
        return GAPPY


FORMS = {
    "a later row": [GAPPY.data[0], GAPPY[1]],
    "after a list": ([1, 2], GAPPY[1]),
    "text under the mask": np.ma.array([[1, 2], ["none", 4]], object, mask=GAPPY.mask),
    "a wrapper": Wrapper(),
    "records": np.ma.array([(1, 2), (-99, 4)], "f8,i4", mask=[(0, 0), (1, 0)]),
    "astropy array": Masked(GAPPY.data, GAPPY.mask),
    "astropy rows": list(Masked(GAPPY.data, GAPPY.mask)),
    "astropy table": table.Table(list(GAPPY.T)),
    "rows of an astropy table": list(table.Table(list(GAPPY.T))),
    "a deque": deque(GAPPY),
    "astropy quantities": table.QTable([Masked(GAPPY.data[:, 0] * units.m, GAPPY.mask[:, 0]), [2, 4]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_masks_survive(form):
    assert_array_equal(as_read(FORMS[form]), [[1, 2], [777, 4]])


def test_fits_records_are_scaled(tmp_path):
    table.Table({"count": np.array([1, 60_000], "u2"), "flag": [True, False]}).write(tmp_path / "rows.fits")
    assert_array_equal(as_read(fits.getdata(tmp_path / "rows.fits")), [[1, 1], [60_000, 0]])


def test_any_byte_but_zero_is_true():
    assert_array_equal(as_read(np.array([[0, 255], [2, 1]], np.uint8).view(bool)), [[0, 1], [1, 1]])


@pytest.mark.parametrize("options", [{"fill_value": -9999.0}, {}, {"chunksizes": (7000, 1), "zlib": True}])
def test_netcdf_fill_values_are_gaps(options):
    with netCDF4.Dataset("rows.nc", "w", diskless=True) as file:
        rows = with_gaps()
        dimensions = [file.createDimension(name, size) for name, size in zip("nd", rows.shape, strict=True)]
        stored = file.createVariable("rows", "f8", dimensions, **options)
        stored[:] = np.ma.masked_invalid(rows)
        assert_same_fit(fitted(stored), fitted(rows))


def test_netcdf_is_read_in_chunks(tmp_path):
    model = GaussianMixture.from_params([1], np.zeros((1, 8)), [1], "spherical")
    with netCDF4.Dataset(tmp_path / "rows.nc", "w") as file:
        stored = file.createVariable("rows", "f8", (file.createDimension("n", 2_000_000), file.createDimension("d", 8)))
        stored[:] = 1.0
        model.score(stored[:9])
        assert peak_bytes(model.score, stored) < 64 * MEGABYTE
