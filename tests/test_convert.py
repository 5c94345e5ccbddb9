import subprocess
import sys
from pathlib import Path

import gribs
import netCDF4
import numpy as np
import pandas as pd
import pvlib
import pyproj
import pytest
import rasterio.warp
import xarray as xr
from conftest import ROOT, synth
from judges import assert_same_values, eccodes_values, load, tool
from numpy.testing import assert_allclose, assert_array_equal


def test_every_value_equals_eccodes_rounded_once(archive, years):
    ours = load(years / "months/COSMO_REA6_2018_Feb.nc")
    f = {path.parent.name: eccodes_values(path, (8, 9)) for path in archive.glob("*/*201802.grb*")}
    for name, expected in {
        "GHI": f["SWDIFDS_RAD"] + f["SWDIRS_RAD"],
        "DHI": f["SWDIFDS_RAD"],
        "T": f["T_2M"] - 273.15,
        "WS_10M": np.sqrt(f["U_10M"] ** 2 + f["V_10M"] ** 2),
        "RH": f["RELHUM_2M"],
        "SNOW_DEPTH": f["H_SNOW"],
        "PRECIP": f["TOT_PRECIP"],
        "SNOWFALL": f["SNOW_GSP"] + f["SNOW_CON"],
        "GUST": f["VMAX_10M"],
        "LW_DOWN": f["ATHD_S"],
        **{name: f[name] for name in ["U_10M", "V_10M", "PS", "PMSL", "QV_2M", "CLCT"]},
    }.items():
        assert_array_equal(ours[name], expected.astype("float32"), name)
    assert_array_equal(ours.time, pd.date_range("2018-02-01 01:00", "2018-03-01", freq="h"))
    light = np.where(ours.GHI >= 5, f["SWDIFDS_RAD"] + f["SWDIRS_RAD"], np.nan)
    assert_allclose(ours.ALBEDO, 1 - f["SOBS_RAD"] / light, rtol=1e-6)
    assert_array_equal(ours.WS_100M, load(archive / "WS_100/WS_100m.2D.201802.nc4").wind_speed)


def test_the_dew_point_gives_back_the_humidity(years):
    ours = load(years / "months/COSMO_REA6_2018_Jul.nc")
    assert_allclose(pvlib.atmosphere.rh_from_tdew(ours["T"], ours.T_DEW), ours.RH, rtol=3e-3)


@pytest.mark.parametrize("threads", [1, 16])
def test_threads_do_not_change_values(rea6, wide_archive, wide, threads):
    assert_same_values(
        rea6.make(wide_archive, "--variables", "+WD_10M", "--threads", threads), wide
    )


@pytest.mark.parametrize("level", [0, 6])
def test_complevel(rea6, wide_archive, wide, level):
    path = rea6.make(wide_archive, "--variables", "T", "--complevel", level)
    assert load(path)["T"].encoding["complevel"] == level
    assert_array_equal(load(path)["T"], load(wide)["T"])
    rea6("verify", path)


def test_a_cut_out_is_the_slice_of_a_full_file(rea6, wide_archive, wide):
    box = ["--bbox", "53.472,3.358,50.751,7.210"]
    cut = load(rea6.make(wide_archive, "--variables", "+WD_10M", *box))
    expected = load(wide).isel(y=slice(435 - 433, 492 - 433), x=slice(349 - 320, 401 - 320))
    xr.testing.assert_equal(cut, expected)
    assert cut.attrs["window"].startswith("y 2 to 58, x 29 to 80")
    assert "y 435 to 491, x 349 to 400" in rea6.plan(wide_archive, *box).stdout


def test_a_mirror_is_read_in_place_flat_or_plain(rea6, tmp_path, years):
    mirror = synth(tmp_path / "m", "--months", "2", "--window", "458,370,8,9", "--plain")
    for path in mirror.glob("[TU]*/*"):
        path.rename(mirror / path.name)
    before = sorted(mirror.rglob("*"))
    ours = load(rea6.make(mirror, "--cleanup", "--keep-grib"))
    xr.testing.assert_equal(ours, load(years / "months/COSMO_REA6_2018_Feb.nc")[list(ours)])
    assert sorted(mirror.rglob("*")) == before


def test_keep_bits_rounds_as_netcdf_does(rea6, archive, years, tmp_path):
    path = rea6.make(archive, "--keep-bits", 9)
    with netCDF4.Dataset(tmp_path / "judge.nc", "w") as judge:
        exact = load(years / "months/COSMO_REA6_2018_Feb.nc")["T"].values.ravel()
        judge.createDimension("n", exact.size)
        rounded = judge.createVariable(
            "T", "f4", "n", significant_digits=9, quantize_mode="BitRound"
        )
        rounded[:] = exact
        assert_array_equal(load(path)["T"].values.ravel(), rounded[:])
    assert load(path)["T"].quantization_nsb == 9
    assert load(path).quantization_info.algorithm == "bitround"
    rea6("verify", path)
    assert_cf_compliant(path)


def assert_cf_compliant(path):
    checker = Path(sys.executable).with_name("compliance-checker")
    report = subprocess.run([checker, "--test=cf:1.8", path], capture_output=True, text=True).stdout
    assert "cf:1.8" in report and "Errors" not in report, report


def test_outside_tools_read_it_without_a_warning(years, tmp_path):
    path = years / "output/COSMO_REA6_2018.nc"
    mean = load(path)["T"].astype("float64").mean("time").values
    assert_cf_compliant(years / "months/COSMO_REA6_2018_Feb.nc")
    assert "time = UNLIMITED ; // (8760 currently)" in tool("ncdump", "-h", path)
    assert "totals" not in tool("ncdump", "-h", path)
    tool("cdo", "-s", "timmean", path, tmp_path / "cdo.nc")
    tool("ncra", "-v", "T", path, tmp_path / "nco.nc")
    for name in ["cdo.nc", "nco.nc"]:
        assert_allclose(load(tmp_path / name)["T"][0], mean, rtol=1e-6)


def test_gdal_puts_each_cell_in_its_place(wide):
    ours = load(wide)
    with rasterio.open(f"netcdf:{wide}:T") as raster:
        (x,), (y,) = rasterio.warp.transform("EPSG:4326", raster.crs, [5.18], [52.10])
        assert next(raster.sample([(x, y)], 1))[0] == ours["T"][0, 462 - 433, 374 - 320]
        lon, lat = rasterio.warp.transform(raster.crs, "EPSG:4326", *raster.xy([0], [0]))
    assert_allclose([*lon, *lat], [ours.longitude[-1, 0], ours.latitude[-1, 0]], atol=1e-6)
    found = tool("gdallocationinfo", "-valonly", "-b", 1, "-wgs84", f"NETCDF:{wide}:T", 5.18, 52.1)
    assert np.float32(found) == ours["T"][0, 462 - 433, 374 - 320]


def test_the_recipe_for_conservative_remapping(wide, tmp_path):
    ramp = load(wide)[["T", "rotated_pole"]].isel(time=[0])
    ramp["T"][0] = ramp.latitude + 2 * ramp.longitude
    ramp.to_netcdf(tmp_path / "in.nc")
    lines = (ROOT / "docs/output.md").read_text().splitlines()
    _, *words, _, _ = next(line for line in lines if "cdo remapcon" in line).split()
    tool("cdo", "-s", *words, tmp_path / "in.nc", tmp_path / "out.nc")
    inner = load(tmp_path / "out.nc")["T"][0].sel(lat=slice(51.3, 53), lon=slice(2, 8))
    assert inner.size > 500 and abs(inner - inner.lat - 2 * inner.lon).max(skipna=False) < 0.03


@pytest.fixture
def whole_domain(tmp_path):
    """7 x 7 points from corner to corner of the domain."""

    def write(attribute, month, value):
        times = gribs.hours(2018, month)
        form = {"corners": (-23403, -28403, 21863, 18183), "bits": 0}
        fields = np.full((len(times), 7, 7), value)
        messages = gribs.month(attribute, lambda _: form, fields, times)
        return gribs.write(tmp_path / "a", attribute, messages, f"2018{month:02}").parent.parent

    return write


@pytest.mark.parametrize("month", [3, 6, 12])
def test_dni_agrees_with_pvlib(rea6, whole_domain, month):
    ours = load(
        rea6.make(whole_domain("SWDIRS_RAD", month, 100), "--variables", "DNI", months=month)
    )
    times = ours.time.to_index().tz_localize("UTC")
    for y, x in np.ndindex(7, 7):
        cell = ours.isel(y=y, x=x)
        zenith = pvlib.solarposition.spa_python(times, cell.latitude.item(), cell.longitude.item())
        zenith = zenith.zenith.values
        high = zenith < 85
        assert_allclose(cell.DNI[high], 100 / np.cos(np.radians(zenith[high])), rtol=0.003)
        assert (cell.DNI[zenith > 90.05] == 0).all() and (cell.DNI <= 1148).all()


def test_dni_never_exceeds_the_extraterrestrial(rea6, whole_domain):
    ours = load(rea6.make(whole_domain("SWDIRS_RAD", 7, 900), "--variables", "DNI", months=7))
    limit = pvlib.irradiance.get_extra_radiation(ours.time.to_index(), 1361, "nrel").values
    assert_allclose(ours.DNI.max(["y", "x"])[12::24], limit[12::24], rtol=3e-4)


def test_wind_direction_agrees_with_pyproj(rea6, whole_domain):
    whole_domain("U_10M", 2, 3)
    ours = load(rea6.make(whole_domain("V_10M", 2, -4), "--variables", "WD_10M,U_EAST,V_NORTH"))
    rotated = pyproj.CRS.from_cf(ours.rotated_pole.attrs)
    unrotate = pyproj.Transformer.from_crs(rotated, rotated.source_crs, always_xy=True).transform
    x, y = np.meshgrid(ours.x, ours.y)
    assert_allclose(unrotate(x, y), (ours.longitude, ours.latitude), atol=1e-9)
    downwind = unrotate(x + 3e-5 / np.cos(np.radians(y)), y - 4e-5)
    towards = pyproj.Geod(ellps="sphere").inv(*unrotate(x, y), *downwind)[0]
    assert_allclose(ours.WD_10M[0], towards + 180, atol=1e-3)
    assert_allclose(ours.U_EAST[0], 5 * np.sin(np.radians(towards)), atol=1e-4)
    assert_allclose(ours.V_NORTH[0], 5 * np.cos(np.radians(towards)), atol=1e-4)


def test_less_memory_keeps_fewer_threads_busy_with_the_same_result(rea6, archive):
    rea6.plan(archive, "--variables", "all")
    month = rea6.folder / "months/COSMO_REA6_2018_Feb.nc"
    assert "busy" not in rea6("task", 1, "--threads", 16).stderr
    roomy = load(month)
    tight = rea6("task", 1, "--force", "--threads", 16, env={"SLURM_MEM_PER_NODE": "1200"})
    assert "of 16 threads busy" in tight.stderr and load(month).equals(roomy)
