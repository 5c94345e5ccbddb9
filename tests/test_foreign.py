"""A file that another tool has touched gives netCDF's own values, or the true cause."""

import fcntl
import io
import shutil

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, Rea6
from judges import load, tool
from numpy.testing import assert_allclose, assert_array_equal

AT = ["--at", "52.10,5.18"]


@pytest.fixture
def month(rea6, archive):
    rea6.plan(archive, "--variables", "T,RH")
    rea6("task", 1)
    return rea6.folder / "months/COSMO_REA6_2018_Feb.nc"


def extracted(rea6, *paths):
    return pd.read_csv(io.StringIO(rea6("extract", *paths, *AT).stdout), parse_dates=["time"])


def assert_reads_as_netcdf_does(rea6, path):
    with netCDF4.Dataset(path) as file:
        expected = np.ma.filled(file["T"][:].astype("float64"), np.nan)
    assert_allclose(extracted(rea6, path)["T"], expected[:, 4, 4], atol=1e-5)
    rea6("export", path, "--variables", "T", "--format", "npy", "-o", "npy", "--force")
    assert_allclose(np.load(rea6.folder / "npy/data.npy")[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("flags", "merges"),
    [
        ("-f GZIP=4 -f FLET", False),
        ("-f GZIP=4 -f SHUF", False),
        ("-f SHUF -f FLET", False),
        ("-f SHUF -f GZIP=4 -f FLET", False),
        ("-f SZIP=8,NN", False),
        ("-f GZIP=4", False),
        ("-f NONE", False),
        ("-l T:CHUNK=5x3x7", False),
        ("-l T:CHUNK=672x1x1", False),
        ("-f SHUF -f GZIP=9", True),
    ],
)
def test_any_filters_and_chunks(rea6, month, tmp_path, flags, merges):
    expected = load(month)
    tool("h5repack", *flags.split(), shutil.move(month, tmp_path), month)
    assert_reads_as_netcdf_does(rea6, month)
    rea6("verify", month)
    if merges:
        assert load(rea6.folder / rea6("merge").stdout.strip()).equals(expected)
    else:
        assert "filters" in rea6.fails("merge") and rea6.files("output") == []


def test_a_chunk_that_skips_a_filter(rea6, month):
    with h5py.File(month, "r+") as file:
        file["T"].id.write_direct_chunk((24, 0, 0), file["T"][24:48].tobytes(), filter_mask=3)
    assert_reads_as_netcdf_does(rea6, month)
    assert load(rea6.folder / rea6("merge").stdout.strip()).equals(load(month))


def test_a_filter_that_is_not_installed_is_named(rea6, month, tmp_path):
    encoding = {"T": dict(hdf5plugin.LZ4())}
    load(month).drop_encoding().to_netcdf(tmp_path / "z.nc", engine="h5netcdf", encoding=encoding)
    error = rea6.fails("extract", tmp_path / "z.nc", *AT, env={"HDF5_PLUGIN_PATH": "/none"})
    assert "filter 32004" in error and "damaged" not in error


@pytest.mark.parametrize(
    "attributes",
    [
        lambda values: {"scale_factor": 2.0},
        lambda values: {"add_offset": np.float32(1.5)},
        lambda values: {"missing_value": values[7]},
        lambda values: {"missing_value": values[7:10]},
        lambda values: {"valid_min": np.median(values)},
        lambda values: {"valid_range": np.sort(values)[[100, 500]]},
    ],
    ids=["scale", "offset", "missing", "several_missing", "valid_min", "valid_range"],
)
def test_packing_that_was_added_in_place(rea6, month, attributes):
    before = extracted(rea6, month)
    with netCDF4.Dataset(month, "r+") as file:
        file["T"].setncatts(attributes(np.array(file["T"][:, 4, 4])))
    assert_reads_as_netcdf_does(rea6, month)
    assert not extracted(rea6, month).equals(before) and "packing" in rea6.fails("merge")


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_64BIT"])
@pytest.mark.parametrize(
    "encoding",
    [
        {
            "dtype": "i1",
            "_Unsigned": "true",
            "scale_factor": 0.2,
            "add_offset": -20,
            "_FillValue": -1,
        },
        {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -9999},
        {"dtype": "f8", "_FillValue": 1e20},
    ],
    ids=["unsigned", "short", "double"],
)
def test_other_types(rea6, month, tmp_path, encoding, form):
    dataset = load(month)
    dataset["T"][3, 4, 4] = np.nan
    dataset["T"].encoding = encoding
    dataset.to_netcdf(tmp_path / "t.nc", format=form, engine="netcdf4")
    assert_reads_as_netcdf_does(rea6, tmp_path / "t.nc")
    assert_allclose(extracted(rea6, tmp_path / "t.nc")["T"], dataset["T"][:, 4, 4], atol=0.101)


def test_a_classic_file_that_is_cut_off(rea6, month, tmp_path):
    load(month).drop_encoding().to_netcdf(path := tmp_path / "t.nc", format="NETCDF3_64BIT")
    path.write_bytes(path.read_bytes()[:-5000])
    assert "cut off" in rea6.fails("extract", path, *AT)


def test_chunks_that_were_never_written(rea6, month, tmp_path):
    tool("nccopy", shutil.move(month, tmp_path), month)
    with netCDF4.Dataset(month, "r+") as file:
        file.renameVariable("T", "old")
        shape = {"dimensions": file["old"].dimensions, "chunksizes": file["old"].chunking()}
        sparse = file.createVariable("T", "f4", fill_value=np.nan, **shape)
        sparse.units, sparse[48:] = "degC", file["old"][48:]
    assert_reads_as_netcdf_does(rea6, month)


def test_big_endian_floats(rea6, month, tmp_path):
    with netCDF4.Dataset(month, "r+") as file:
        file.renameVariable("T", "old")
        swapped = file.createVariable(
            "T", ">f4", file["old"].dimensions, endian="big", fill_value=np.nan
        )
        swapped.units, swapped[:] = "degC", file["old"][:]
    assert_reads_as_netcdf_does(rea6, month)


@pytest.mark.parametrize(
    "units",
    [
        "hours since 1995-01-01 00:00:00 UTC",
        "hours since 1995-01-01 00:00:00.000000",
        "hours since 1995-01-01T01:00:00+01:00",
        "Hour since 1995-1-1 0:0:0 -06:00",
        "minutes since 2018-01-31 23:30",
        "hours since 2018-1-1 0:0:0 0:00",
        "days since 1900-01-01",
    ],
)
def test_time_units(rea6, month, units):
    before = extracted(rea6, month)
    with netCDF4.Dataset(month, "r+") as file:
        times = netCDF4.num2date(file["time"][:], file["time"].units)
        file["time"].units, file["time"][:] = units, netCDF4.date2num(times, units)
    assert extracted(rea6, month).equals(before)


def test_cdos_absolute_time(rea6, month, tmp_path):
    tool("cdo", "-s", "-a", "copy", month, tmp_path / "a.nc")
    assert extracted(rea6, tmp_path / "a.nc").equals(extracted(rea6, month))


@pytest.mark.parametrize("calendar", ["365_day", "360_day", "julian"])
def test_another_calendar_is_refused(rea6, month, calendar):
    with netCDF4.Dataset(month, "r+") as file:
        file["time"].calendar = calendar
    assert f"calendar is '{calendar}'" in rea6.fails("extract", month, *AT)


def test_files_with_different_variables_give_their_union(rea6, month, archive, years, tmp_path):
    other = Rea6(tmp_path).make(archive, "--variables", "GHI,T")
    ours, cell = extracted(rea6, month, other), load(years / "months" / month.name).isel(y=4, x=4)
    assert list(ours)[2:] == ["GHI", "T", "RH"]
    for name in ours.columns[2:]:
        assert_array_equal(ours[name].astype("float32"), cell[name])
    assert extracted(rea6, other, month).equals(ours)
    march = years / "months/COSMO_REA6_2018_Mar.nc"
    assert "lacks" in rea6.fails("extract", month, march, *AT)


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_failing_disk_is_not_called_damage(rea6, month, tmp_path, rewritten):
    if rewritten:
        tool("h5repack", "-f", "FLET", shutil.move(month, tmp_path), month)
    tool("cc", "-shared", "-fPIC", ROOT / "tests/failing_disk.c", "-o", tmp_path / "disk.so")
    with h5py.File(month) as file:
        in_a_chunk = file["T"].id.get_chunk_info_by_coord((48, 0, 0)).byte_offset + 2000
        in_the_axis = file["time"].id.get_chunk_info(0).byte_offset + 2000
    commands = [["extract", month, *AT], ["verify", month], *[["merge"]] * (not rewritten)]
    for offset in [in_a_chunk, in_the_axis]:
        env = {"LD_PRELOAD": tmp_path / "disk.so", "FAIL_IN": month, "FAIL_AT": str(offset)}
        for command in commands:
            error = rea6.fails(*command, env=env)
            assert (
                "Input/output error" in error and "damaged" not in error and "--force" not in error
            )


def test_a_lock_on_a_file_does_not_keep_it_from_being_read(rea6, month):
    with month.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert len(extracted(rea6, month)) == 672
