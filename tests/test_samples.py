"""Real data, from the folder that REA6_SAMPLES names."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from judges import eccodes_points, load
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.samples


def real_series(samples):
    real = pd.read_csv(samples / "rea6-2018-y390-x650.csv", parse_dates=["time"])
    return real.assign(GHI=real.SWDIFDS_RAD + real.SWDIRS_RAD, DHI=real.SWDIFDS_RAD)


def assert_is_the_real_series(dataset, samples):
    cell, real = dataset.isel(y=2, x=3), real_series(samples)
    assert_allclose([cell.latitude, cell.longitude], [48.2477, 29.0658], atol=5e-5)
    assert_array_equal(cell.time, real.time.dt.tz_localize(None))
    for name in ["GHI", "DHI", "T", "WS_10M"]:
        assert_allclose(cell[name], real[name], atol=0.002, rtol=0)


def assert_passes(rea6, path):
    verdict = json.loads(rea6("verify", path, "--json").stdout)["files"][0]
    assert verdict["passed"] and verdict["suspect_count"] < 1e-4 * verdict["value_count"]


def test_2018(rea6, samples):
    path = rea6.make(samples / "archive-2018", "--variables", "epw", months="1-12")
    assert_is_the_real_series(load(path), samples)
    assert load(path).DNI[:, 2, 3].max() == pytest.approx(798, abs=1)
    assert_passes(rea6, path)

    text = rea6("extract", path, "--at", "48.2477,29.0658").stdout
    ours, real = pd.read_csv(io.StringIO(text), parse_dates=["time"]), real_series(samples)
    assert ours.time.equals(real.time)
    assert_allclose(*(t[["GHI", "DHI", "T", "WS_10M"]] for t in (ours, real)), atol=0.002, rtol=0)


def as_archive_file(path, tmp_path, attribute, digits):
    (tmp_path / "s").mkdir()
    suffix = ".bz2" if path.suffix == ".bz2" else ""
    return shutil.copy(path, tmp_path / "s" / f"{attribute}.2D.{digits}.grb{suffix}").parent


def test_real_cosmo_output_agrees_with_eccodes(rea6, samples, tmp_path):
    grib = samples / "cosmo/t2m-9bit.grb"
    source = as_archive_file(grib, tmp_path, "T_2M", 200705)
    path = rea6.make(source, "--variables", "T", "--allow-gaps", year=2007, months=5)
    ours, judged = (
        load(path).dropna("time", how="all"),
        eccodes_points(grib).reshape(4, 313, 297, 3),
    )
    assert_array_equal(ours.time, pd.date_range("2007-05-03", periods=4, freq="12h"))
    assert_array_equal(ours["T"], (judged[..., 2] - 273.15).astype("float32"))
    assert_allclose(np.dstack([ours.latitude, ours.longitude]), judged[0, ..., :2], atol=2e-5)
    assert_passes(rea6, path)


@pytest.mark.parametrize(
    ("name", "attribute", "digits", "words"),
    [
        ("cosmo/model-level-t-p.grb", "T_2M", "201108", "wrong level: model level"),
        ("cosmo/wind-8bit-indicator13.grb", "U_10M", "200909", "wrong level: model level"),
        ("cosmo/table201-indicator13.grb", "SWDIRS_RAD", "201107", "a mean or sum"),
        ("cosmo/padded-regular-grid.grb", "T_2M", "200707", "not on a rotated"),
        ("dwd-icon-t2m.grib2.bz2", "T_2M", "201801", "edition 2"),
    ],
)
def test_other_real_files_are_refused(rea6, samples, tmp_path, name, attribute, digits, words):
    source = as_archive_file(samples / name, tmp_path, attribute, digits)
    variable = {"T_2M": "T", "SWDIRS_RAD": "DNI"}.get(attribute, attribute)
    rea6.plan(source, "--variables", variable, "--allow-gaps", year=digits[:4], months=digits[4:])
    assert words in rea6.fails("task", 1)
    assert rea6.files("months") == []
