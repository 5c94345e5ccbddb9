"""Station records, and a reanalysis that is built around one."""

import io

import netCDF4
import numpy as np
import pandas as pd
from conftest import Rea6, synth
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

HOURS = pd.date_range("2000-01-01 01:00", "2001-01-01", freq="h", name="time")
# De Bilt's row and column in a window of 80 by 250 km.
WINDOW, CELL = "456,364,13,41", (6, 10)
# The spread of the model's error, and its bias.
ERRORS = {"T": (1.0, 0.4), "RH": (6, -2), "PMSL": (50, 10), "WS_10M": (0.9, 0.5), "GHI": (0.15, 0)}


def knmi_by_pandas(path):
    text = path.read_text()
    rows = pd.read_csv(io.StringIO(text[text.index("STN,") :]), skipinitialspace=True)
    days = pd.to_datetime(rows.YYYYMMDD.astype(str))
    rows = rows.set_index((days + pd.to_timedelta(rows.HH, "h")).rename("time"))
    return pd.DataFrame(
        {
            "T": rows["T"] / 10,
            "T_DEW": rows.TD / 10,
            "RH": rows.U,
            "PMSL": rows.P * 10,
            "WS_10M": rows.FF / 10,
            "WD_10M": rows.DD.where(rows.DD.between(1, 360)) % 360,
            "GUST": rows.FX / 10,
            "CLCT": rows.N.where(rows.N < 9) * 12.5,
            "GHI": rows.Q / 0.36,
            "PRECIP": rows.RH.clip(0) / 10,
        }
    ).astype(float)


def write_knmi(path, record):
    start = record.index - pd.Timedelta(hours=1)
    rows = pd.DataFrame({"STN": 260, "YYYYMMDD": start.strftime("%Y%m%d"), "HH": start.hour + 1})
    for column, name, factor in [
        ("FF", "WS_10M", 10), ("T", "T", 10), ("Q", "GHI", 0.36),
        ("P", "PMSL", 0.1), ("U", "RH", 1),
    ]:  # fmt: skip
        rows[column] = (record[name].to_numpy() * factor).round()
    path.write_text("BRON: KNMI\n\n# " + rows.to_csv(index=False, float_format="%5.0f"))
    return path


def red_noise(rng, shape, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal(shape), axis=0)


def made_up_year():
    rng, day = np.random.default_rng(3), 2 * np.pi * HOURS.hour.to_numpy() / 24
    season = -np.cos(2 * np.pi * (HOURS.day_of_year.to_numpy() + 10) / 366)
    weather = [red_noise(rng, len(HOURS), 0.985) for _ in ERRORS]
    sun = (0.3 * season + 0.05 - 0.6 * np.cos(day - 0.05)).clip(0)
    columns = {
        "T": 10 + 7 * season - 3 * np.cos(day - 0.5) + 3.5 * weather[0],
        "RH": (78 + 10 * np.cos(day - 0.5) + 12 * weather[1]).clip(20, 100),
        "PMSL": 101_500 + 900 * gaussian_filter(weather[2], 2),
        "WS_10M": abs(4 + 2 * weather[3]),
        "GHI": 800 * sun * (0.6 + 0.25 * weather[4]).clip(0.1, 1),
    }
    return pd.DataFrame(columns, HOURS)


def reanalysis_around(record, folder):
    """Each cell has the record's weather, later to the east, with an error that they all share and
    one that grows with the distance from De Bilt."""
    flags = ["--variables", ",".join([*ERRORS, "HSURF"])]
    source = synth(folder / "s", "--year", "2000", "--plain", "--window", WINDOW, *flags)
    path = Rea6(folder).make(source, *flags, year=2000, months="1-12")
    rng, steps = np.random.default_rng(18), np.arange(len(HOURS))
    with netCDF4.Dataset(path, "a") as file:
        file["HSURF"][:] = 202
        rows, columns = file["HSURF"].shape
        for name, (spread, bias) in ERRORS.items():
            # The light stays with the sun, and its instants lie between the record's hourly means.
            lags = (np.arange(columns) - CELL[1]) / 8 if name != "GHI" else np.full(columns, -0.5)
            known = record[name].interpolate().to_numpy()
            truth = np.stack([np.interp(steps - lag, steps, known) for lag in lags], -1)[:, None]
            local = gaussian_filter(red_noise(rng, (len(steps), rows, columns), 0.9), (0, 6, 6))
            local = (local - local[:, CELL[0], CELL[1], None, None]) / local.std()
            error = spread * (red_noise(rng, (len(steps), 1, 1), 0.8) + 0.7 * local)
            file[name][:] = truth * (1 + error).clip(0) if name == "GHI" else truth + error + bias
    return path
