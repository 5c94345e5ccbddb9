"""The archive's NetCDF files: wind at hub height, and the constants."""

import bz2

import numpy as np
import pytest
from conftest import synth
from judges import load, tool
from numpy.testing import assert_allclose, assert_array_equal
from servers import nginx

SMALL = ["--months", "2", "--window", "458,370,8,9"]
FILE = "WS_100/WS_100m.2D.201802.nc4"
PACKED = {"dtype": "int16", "scale_factor": 0.002, "add_offset": 20.0, "_FillValue": -32767}


def with_xarray(change=lambda wind: wind, **options):
    return lambda old, new: change(load(old).drop_encoding()).to_netcdf(new, **options)


def with_cdo(*flags):
    return lambda old, new: tool("cdo", "-s", *flags, "copy", old, new)


def with_a_level(wind):
    return wind.assign(wind_speed=wind.wind_speed.expand_dims(height=[100.0], axis=1))


FORMS = {
    "contiguous": with_xarray(),
    "other dimensions": with_xarray(lambda wind: wind.rename(y="rlat", x="rlon", time="t")),
    "a level": with_xarray(with_a_level),
    "double": with_xarray(encoding={"wind_speed": {"dtype": "float64"}}),
    "packed": with_xarray(encoding={"wind_speed": PACKED}),
    "long chunks": with_xarray(encoding={"wind_speed": {"zlib": True, "chunksizes": (99, 3, 4)}}),
    "days": with_xarray(encoding={"time": {"units": "days since 1949-12-01", "dtype": "float64"}}),
    "classic": with_xarray(format="NETCDF3_64BIT"),
    "north first": with_xarray(lambda wind: wind.isel(y=slice(None, None, -1))),
    "hours in any order": with_xarray(lambda wind: wind.isel(time=[*range(671, -1, -1), 5])),
    "CDO, absolute time": with_cdo("-a", "-f", "nc4", "-z", "zip_4"),
    "CDO, classic": with_cdo("-r", "-f", "nc2", "-b", "F64"),
}


@pytest.fixture
def rewrite(rea6, archive, tmp_path):
    def run(form, *flags, code=0):
        path = tmp_path / FILE
        path.parent.mkdir(exist_ok=True)
        form(archive / FILE, path)
        return rea6.plan(tmp_path, "--variables", "WS_100M", *flags, command="run", code=code)

    return run


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_what_xarray_reads(rea6, archive, rewrite, form):
    rewrite(FORMS[form])
    ours, theirs = load(next(rea6.folder.glob("output/*"))), load(archive / FILE)
    assert_allclose(ours.WS_100M, theirs.wind_speed, atol=0.00101 * (form == "packed"), rtol=0)
    assert_array_equal(ours.time, theirs.time)


def in_knots(wind):
    wind.wind_speed.attrs["units"] = "knots"
    return wind


def twice_and_different(wind):
    wind = wind.isel(time=[*range(672), 5])
    wind.wind_speed[-1] += 1
    return wind


def spoiled(change):
    return lambda old, new: new.write_bytes(change(old.read_bytes()))


@pytest.mark.parametrize(
    "form, cause",
    [
        (with_xarray(lambda w: w.assign_coords(RLAT=w.RLAT + 0.02)), "not those of the archive's"),
        (with_xarray(lambda w: w.transpose("time", "x", "y")), "not those of the archive's"),
        (with_xarray(lambda w: w.rename(wind_speed="ws")), "the header has"),
        (with_xarray(lambda w: w.assign(time=w.time - np.timedelta64(1, "h"))), "wrong month"),
        (with_xarray(in_knots), '"knots"'),
        (with_xarray(twice_and_different), "twice"),
        (spoiled(lambda data: data[:-5000]), "cut off or corrupt"),
        (spoiled(lambda data: data[:150_000] + bytes(900) + data[150_900:]), "cut off or corrupt"),
        (spoiled(lambda _: b"<html>Not found</html>"), "HTML"),
    ],
)
def test_what_is_refused(rea6, rewrite, form, cause):
    error = rewrite(form, code=1).stderr
    assert cause in error and "WS_100m.2D.201802.nc4" in error and rea6.files("months") == []


def test_gaps_are_named_or_filled(rea6, rewrite):
    form = with_xarray(lambda wind: wind.drop_isel(time=[11]))
    assert "2018-02-01T12:00" in rewrite(form, code=1).stderr
    rewrite(form, "--allow-gaps")
    ours = load(next(rea6.folder.glob("output/*")))
    assert np.flatnonzero(ours.WS_100M.isnull().any(["y", "x"])).tolist() == [11]


def test_a_height_between_follows_the_power_law(rea6, tmp_path):
    source = synth(tmp_path / "s", *SMALL, "--variables", "WS_120M")
    assert sorted(path.name for path in source.iterdir()) == ["WS_100", "WS_125"]
    low, high = (load(path).wind_speed.astype(float) for path in sorted(source.glob("*/*")))
    exponent = np.log(high / low) / np.log(125 / 100)
    ours = load(rea6.make(source, "--variables", "ws_120m"))
    assert_allclose(ours.WS_120M, low * 1.2**exponent, rtol=2e-7)
    for name in ["WS_39M", "WS_201M"]:
        error = rea6.plan(source, "--variables", name, code=1).stderr
        assert "40" in error and "200" in error


@pytest.mark.parametrize("is_served", [False, True])
@pytest.mark.parametrize("form", ["root", "hourly/2D", "folders", "flat"])
def test_each_form_of_source(rea6, tmp_path, years, form, is_served):
    names = "T,WS_100M,HSURF,FR_LAND,Z0"
    tree = ["--tree"] * (form in ["root", "hourly/2D"])
    root = synth(tmp_path / "s/COSMO_REA6", *SMALL, "--variables", names, *tree)
    for path in list(root.glob("*/*")) * (form == "flat"):
        path.rename(root / path.name)
    constants = bz2.decompress(next(root.rglob("*CONST*")).read_bytes())
    (tmp_path / "constants.nc").write_bytes(constants)
    with nginx(root.parent, tmp_path / "nginx") as (url, trust, _):
        source = f"{url if is_served else root.parent}/COSMO_REA6" + "/hourly/2D" * ("/" in form)
        rea6.plan(source, "--variables", names, "--check", env=trust)
        ours = load(rea6.make(source, "--variables", names, env=trust))
    assert ours.equals(load(years / "months/COSMO_REA6_2018_Feb.nc")[list(ours)])
    assert ours.HSURF.dims == ("y", "x")
    for name in ["HSURF", "FR_LAND", "Z0"]:
        assert_array_equal(ours[name], load(tmp_path / "constants.nc")[name][0])


def test_every_command_takes_a_constant(rea6, years):
    path = years / "months/COSMO_REA6_2018_Feb.nc"
    ours, names = load(path), ["--variables", "HSURF,PRECIP"]
    rea6("plot", path, "--variable", "HSURF", "-o", "h.png")
    rea6("fit", path, *names, "-o", "t.json")
    rea6("export", path, *names, "--transform", "t.json", "--format", "npy", "-o", "npy")
    rea6("export", path, *names, "-o", "t.zarr")
    stored = load(rea6.folder / "t.zarr")
    for name in ["HSURF", "PRECIP", "time_bnds"]:
        assert_array_equal(stored[name], ours[name])
    rows = rea6("extract", path, *names, "--at", "52.10,5.18").stdout.splitlines()[1:]
    assert {np.float32(row.split(",")[-2]) for row in rows} == {ours.HSURF.values[4, 4]}


def test_files_from_a_root_and_from_its_branch_may_overlap(rea6, tmp_path):
    root = synth(tmp_path / "s/COSMO_REA6", *SMALL, "--variables", "T", "--tree")
    for name, source in {"a": root, "b": root / "hourly/2D"}.items():
        rea6.plan(source, "--variables", "T", "--work-dir", name, command="run")
    notes = rea6("extract", *rea6.folder.glob("?/output/*.nc"), "--at", "52.1,5.18").stderr
    assert "each hour is taken once" in notes
