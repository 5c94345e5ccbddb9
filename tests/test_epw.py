"""What EnergyPlus, Ladybug and pvlib make of an EPW file."""

import numpy as np
import pandas as pd
import pvlib
import pytest
from conftest import ROOT, synth
from judges import energyplus, load
from ladybug.epw import EPW
from ladybug.skymodel import calc_horizontal_infrared
from numpy.testing import assert_allclose, assert_array_equal


def write_epw(rea6, years, name="one.epw", elevation=""):
    (rea6.folder / "s.csv").write_text(f"id,lat,lon,elevation\na,52.1,5.18,{elevation}\n")
    rea6(
        "extract", years / "output/COSMO_REA6_2018.nc", "--sites", "s.csv", "--no-land", "-o", name
    )
    return rea6.folder / name


def simulate(epw, folder):
    """The annual means that the small model reports, after a run without a warning."""
    errors = energyplus(ROOT / "tests/slab.idf", epw, folder)
    assert not [line for line in errors if "** Warning" in line or "** Severe" in line], errors
    return pd.read_csv(folder / "eplusout.csv").iloc[0, 1:].tolist()


def test_one_file_by_its_name_in_legal_time_without_a_negative_zero(rea6, years):
    path = write_epw(rea6, years, elevation=900)
    epw, header = pvlib.iotools.read_epw(path)
    assert header["TZ"] == 1 and (epw.temp_air == 0).sum() > 5
    assert ",-0.0," not in path.read_text() and ",-0," not in path.read_text()


def test_infrared_is_what_ladybug_works_out(rea6, plain_years):
    epw = EPW(str(write_epw(rea6, plain_years)))
    inputs = epw.opaque_sky_cover, epw.dry_bulb_temperature, epw.dew_point_temperature
    # Ladybug has 0.022 for the cloud's first factor, where EnergyPlus has 0.0224.
    expected = list(map(calc_horizontal_infrared, *(series.values for series in inputs)))
    assert_allclose(epw.horizontal_infrared_radiation_intensity.values, expected, rtol=0.007)
    assert -20 < epw.sky_temperature.average < epw.dry_bulb_temperature.average


def test_ground_temperatures_fade_and_lag_with_depth(rea6, years):
    epw = EPW(str(write_epw(rea6, years)))
    air = np.fft.rfft(epw.dry_bulb_temperature.average_monthly().values)
    assert list(epw.monthly_ground_temperature) == [0.5, 2, 4]
    for depth, months in epw.monthly_ground_temperature.items():
        damping = depth * np.sqrt(np.pi / (0.0557 * 365))
        expected = np.fft.irfft([air[0], air[1] * np.exp(-(1 + 1j) * damping)], 12)
        assert_allclose(months.values, expected, atol=0.03)


def test_energyplus_runs_an_f_factor_floor_and_would_find_the_same_infrared(
    rea6, plain_years, tmp_path
):
    path = write_epw(rea6, plain_years)
    air, infrared, ground = simulate(path, tmp_path / "ours")
    assert ground == pytest.approx(air, abs=0.1)
    lines = [line.split(",") for line in path.read_text().splitlines()]
    for row in lines[8:]:
        row[12] = "9999"
    path.write_text("\n".join(map(",".join, lines)) + "\n")
    assert simulate(path, tmp_path / "theirs")[1] == pytest.approx(infrared, abs=0.2)


def test_the_values_are_for_the_elevation_in_the_header(rea6, plain_years):
    low, at_cell = pvlib.iotools.read_epw(write_epw(rea6, plain_years))
    high, at_site = pvlib.iotools.read_epw(write_epw(rea6, plain_years, "high.epw", 1800))
    assert at_site["altitude"] == 1800
    assert_allclose(high.temp_air, low.temp_air - 0.0065 * (1800 - at_cell["altitude"]), atol=0.101)
    kelvin = (high.temp_air + low.temp_air) / 2 + 273.15
    share = np.exp(-9.80665 * (1800 - at_cell["altitude"]) / (287.05 * kelvin))
    assert_allclose(high.atmospheric_pressure, low.atmospheric_pressure * share, rtol=2e-4)
    assert_array_equal(high.relative_humidity, low.relative_humidity)
    humidity = pvlib.atmosphere.rh_from_tdew(high.temp_air, high.temp_dew)
    assert_allclose(humidity, high.relative_humidity, atol=1.3)
    assert (high.ghi_infrared < low.ghi_infrared).all()
    cell = load(plain_years / "output/COSMO_REA6_2018.nc").isel(y=4, x=4)
    assert at_cell["altitude"] == pytest.approx(pvlib.atmosphere.pres2alt(cell.PS.mean()), abs=1)


@pytest.mark.samples
def test_the_sky_of_the_real_year(rea6, samples):
    path = rea6.make(samples / "archive-2018", "--variables", "epw", months="1-12")
    rea6("extract", path, "--at", "48.2477,29.0658", "--output", "real.epw")
    epw = EPW(str(rea6.folder / "real.epw"))
    assert epw.horizontal_infrared_radiation_intensity.average == pytest.approx(313.8, abs=0.1)
    assert epw.sky_temperature.average == pytest.approx(-1.4, abs=0.1)
    assert epw.location.elevation == 216


def test_rain_snow_albedo_long_wave_and_terrain_are_used_as_they_are(rea6, years):
    epw, header = pvlib.iotools.read_epw(write_epw(rea6, years))
    cell = load(years / "output/COSMO_REA6_2018.nc").isel(y=4, x=4)
    assert header["altitude"] == pytest.approx(cell.HSURF.item(), abs=0.051)
    epw.index = epw.index.tz_convert(None) + pd.Timedelta(hours=1)
    both = epw.join(cell.drop_vars("time_bnds").to_dataframe(), how="inner")
    assert_allclose(both.ghi_infrared, both.LW_DOWN, atol=0.501)
    assert_allclose(both.liquid_precipitation_depth, both.PRECIP - both.SNOWFALL, atol=0.006)
    assert_allclose(both.snow_depth, 100 * both.SNOW_DEPTH, atol=0.051)
    by_day = both.dropna(subset="ALBEDO")
    assert_allclose(by_day.albedo, by_day.ALBEDO, atol=0.00051)
    assert both.albedo.max() < 1 and both.PRECIP.sum() > 100 and both.SNOWFALL.sum() > 1
    simulate(rea6.folder / "one.epw", rea6.folder / "simulation")


def test_a_picked_year_has_its_own_legal_time(rea6, tmp_path):
    # Istanbul went from UTC+2 to UTC+3 in September 2016.
    flags = ["--variables", "epw", "--window", "259,671,3,3"]
    for year in (2015, 2017):
        source = synth(tmp_path / "s", "--year", str(year), *flags)
    rea6.make(source, "--variables", "epw", year="2015,2017", months="1-12")
    files = sorted(rea6.folder.glob("output/*.nc"))
    cell = load(files[0]).isel(y=1, x=1)
    offsets = set()
    for pick in ["min:T", "max:T"]:
        at = f"{float(cell.latitude)},{float(cell.longitude)}"
        rea6("extract", *files, "--at", at, "--pick", pick, "-o", "picked.epw")
        rows, header = pvlib.iotools.read_epw(rea6.folder / "picked.epw")
        offsets.add((rows.year.iloc[0], header["TZ"]))
    assert offsets == {(2015, 2), (2017, 3)}
