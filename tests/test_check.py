"""`plan --check`, and the ways to choose a window."""

import json
import re
import shutil

import pytest
from conftest import synth
from servers import ftp, nginx


def test_a_sound_server_is_asked_little(rea6, wide_archive, tmp_path):
    source = shutil.copytree(wide_archive, tmp_path / "s")
    synth(source, "--months", "3", "--variables", "T", "--window", "433,320,61,107")
    with nginx(source, tmp_path / "nginx") as (url, trust, requests):
        out = rea6.plan(url, "--check", "--variables", "T", months="2-3", env=trust).stdout
        assert [path[-14:-8] for method, path, *_ in requests() if method == "GET"] == ["201802"]
    size = sum(path.stat().st_size for path in source.glob("T_2M/*"))
    assert "table 2, parameter 11" in out and f"download {size / 1e6:.2f} MB" in out
    assert rea6.files("download") == [] and (rea6.folder / "plan.json").exists()


def test_all_that_is_wrong_is_listed_with_the_header(rea6, tmp_path):
    source = synth(tmp_path / "s", "--months", "1-3", "--window", "9,9,2,2")
    (source / "U_10M/U_10M.2D.201803.grb.bz2").unlink()
    (source / "V_10M/V_10M.2D.201802.grb.bz2").write_bytes(b"")
    shutil.copy(source / "U_10M/U_10M.2D.201801.grb.bz2", source / "T_2M/T_2M.2D.201801.grb.bz2")
    with ftp(source, tmp_path / "ftp.log") as url:
        for place in [source, url]:
            error = rea6.plan(place, "--check", months="1-3", code=1).stderr
            for words in ["U_10M.2D.201803", "201802.grb.bz2 is empty", "table 2, parameter 33"]:
                assert words in error
    assert rea6.files(".") == []


def window(rea6, *flags):
    shutil.rmtree(rea6.folder)
    rea6.folder.mkdir()
    out = rea6("plan", "--year", 2018, *flags).stdout
    return tuple(map(int, re.search(r"y (\d+) to (\d+), x (\d+) to (\d+)", out).groups()))


def test_places_keep_the_window_that_holds_them(rea6, tmp_path):
    (tmp_path / "s.csv").write_text("id,lat,lon\na,52.10,5.18\nb,48.2477,29.0658\n")
    assert window(rea6, "--at", "52.10,5.18") == (462, 462, 374, 374)
    assert window(rea6, "--sites", tmp_path / "s.csv") == (390, 462, 374, 650)
    assert "s.csv" not in json.dumps(
        json.loads((rea6.folder / "plan.json").read_text())["settings"]
    )


def test_several_countries(rea6):
    low_y, high_y, low_x, high_x = zip(
        *(window(rea6, "--country", c) for c in ["NL", "BE"]), strict=True
    )
    assert window(rea6, "--country", "nl,BE") == (min(low_y), max(high_y), min(low_x), max(high_x))


@pytest.mark.parametrize("area", [["--country", "NL"], ["--at", "52.1,5.18"]])
def test_a_margin_widens_every_side(rea6, area):
    plain, wide = window(rea6, *area), window(rea6, *area, "--margin", 61)
    gains = [plain[0] - wide[0], wide[1] - plain[1], plain[2] - wide[2], wide[3] - plain[3]]
    assert set(gains) <= {10, 11}
