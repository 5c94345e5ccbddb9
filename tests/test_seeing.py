"""`info`, the summary of `verify`, and pictures that share a scale."""

import io
import re

import numpy as np
import pandas as pd
from judges import load
from numpy.testing import assert_allclose
from PIL import Image


def test_info_says_in_a_dozen_lines_what_files_hold(rea6, years, wide):
    text = rea6(
        "info", years / "output/COSMO_REA6_2016.nc", years / "output/COSMO_REA6_2018.nc"
    ).stdout
    assert len(text.splitlines()) <= 13
    for words in [
        "COSMO-REA6",
        "9 x 8 cells",
        "17544 hours",
        "2018-01-01T01:00Z",
        "T (degC)",
        "Wetterdienst",
    ]:
        assert words in text
    assert re.search(r"^Sum +PRECIP \(mm\)", text, re.M) and re.search(r"^Gaps +none", text, re.M)
    rea6("export", wide, "--every", "day", "--grid", 0.5, "--timezone", "CET", "-o", "d.nc")
    hourly, daily = rea6("info", wide, "d.nc").stdout.split("\n\n")
    assert "672 hours" in hourly and "29 days in CET: 2018-02-01 to 2018-03-01" in daily


def test_verify_lists_only_what_needs_attention(rea6, years):
    lines = rea6("verify", *years.glob("output/*")).stdout.splitlines()
    assert len(lines) <= 7 and lines[-1] == "3 of 3 files pass."


def pixels(rea6, *words):
    rea6("plot", *words, "-o", "p.png")
    return np.asarray(Image.open(rea6.folder / "p.png").convert("RGB")).astype(int)


def test_a_range_a_palette_and_a_width(rea6, wide):
    flags = [wide, "--variable", "T", "--range", "-20,20", "--palette", "greys"]
    one, other = (pixels(rea6, *flags, "--time", f"2018-02-0{day}T12") for day in (1, 9))
    bar = np.s_[70:, 945:]
    assert (one[bar] == other[bar]).all() and (one != other).any()
    assert np.ptp(one[100:500, 100:900], axis=2).max() == 0
    large = pixels(rea6, *flags, "--time", "2018-02-01T12", "--width", 2 * one.shape[1])
    assert large.shape[:2] == (2 * one.shape[0], 2 * one.shape[1])
    shrunk = large.reshape(one.shape[0], 2, one.shape[1], 2, 3).mean(axis=(1, 3))
    assert abs(shrunk - one).mean() < 2


def test_monthly_files_are_drawn_like_their_hours(rea6, years):
    year = years / "output/COSMO_REA6_2018.nc"
    rea6("export", year, "--every", "month", "--variables", "T", "-o", "m.nc")
    flags = ["--variable", "T", "--range", "5,25", "--palette", "greys"]
    hours = ["--from", "2018-07-01T01", "--to", "2018-08-01T00"]
    for of_months, of_hours in [(["--time", "2018-07"], hours), ([], [])]:
        ours, expected = (
            pixels(rea6, "m.nc", *flags, *of_months),
            pixels(rea6, year, *flags, *of_hours),
        )
        assert (ours[90:] == expected[90:]).all()
    rea6("plot", "m.nc", *flags, "--width", 300, "-o", "m.gif")
    assert Image.open(rea6.folder / "m.gif").n_frames == 12


def test_a_report_of_several_files_has_monthly_values(rea6, plain_years):
    files = [plain_years / f"months/COSMO_REA6_2018_{month}.nc" for month in ["Mar", "Feb", "Feb"]]
    assert "Every file passes" in rea6("report", *files).stdout
    table = (
        (rea6.folder / "report.html").read_text().split("Monthly values")[1].split("</table>")[0]
    )
    rows = [",".join(re.findall(r"<t[hd]>([^<]*)", row)) for row in table.split("<tr>")[1:]]
    ours = pd.read_csv(io.StringIO("\n".join(rows)), index_col="Month")
    assert ours.index.tolist() == ["2018-02", "2018-03"]
    march = load(files[0]).astype(float).mean(["y", "x"])
    assert_allclose(
        ours.loc["2018-03", ["T", "GHI"]], [march["T"].mean(), march.GHI.sum() / 1000], rtol=1e-3
    )


def test_a_day_is_drawn_from_one_to_midnight(rea6, wide):
    words = [wide, "--variable", "T"]
    hours = pixels(rea6, *words, "--from", "2018-02-03T01", "--to", "2018-02-04T00")
    assert (pixels(rea6, *words, "--time", "2018-02-03") == hours).all()


def test_a_range_of_almost_nothing_is_drawn(rea6, wide):
    assert pixels(rea6, wide, "--variable", "T", "--range", "0,5e-324").any()
