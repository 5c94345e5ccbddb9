"""Merging, reuse, status without Slurm, and clean-up."""

import json
import shutil

import netCDF4
import pytest
import xarray as xr
from conftest import synth
from judges import load, tool


def states(rea6):
    status = json.loads(rea6("status", "--json").stdout)
    return [month["state"] for month in status["months"]], status["next"]


def test_a_year_is_its_months_in_order(years):
    months = sorted(map(load, years.glob("months/*2016*")), key=lambda month: month.time[0])
    merged = load(years / "output/COSMO_REA6_2016.nc")
    xr.testing.assert_equal(merged, xr.concat(months, "time", data_vars="minimal"))
    assert merged.sizes["time"] == 8784


def test_names_and_one_file_for_many_years(rea6, archive):
    rea6.make(archive, year="2017-2018", months="Jan-Mar,7")
    assert rea6.files("output") == [f"COSMO_REA6_{year}_Jan-Mar_Jul.nc" for year in (2017, 2018)]
    rea6("merge", "--output", "both.nc")
    assert load(rea6.folder / "both.nc").sizes["time"] == 2 * 121 * 24


def test_missing_months_are_named_and_nothing_is_written(rea6, archive):
    rea6.plan(archive, months="1-3")
    assert states(rea6) == (["not_started"] * 3, "rea6 run --resume")
    rea6("task", 1)
    rea6("task", env={"SLURM_ARRAY_TASK_ID": "3"})
    error = rea6.fails("merge")
    assert "missing: 2018-02" in error and "rea6 task 2" in error and rea6.files("output") == []
    rea6("task", 2)
    assert states(rea6) == (["done"] * 3, "rea6 merge")


def test_one_bad_month_costs_one_month(rea6, tmp_path):
    source = synth(tmp_path / "s", "--months", "1-3", "--window", "0,0,2,2")
    victim = source / "T_2M/T_2M.2D.201802.grb.bz2"
    victim.rename(tmp_path / "aside")
    rea6.plan(source, months="1-3", command="run", code=1)
    assert states(rea6)[0] == ["done", "failed", "done"]
    assert "T_2M.2D.201802.grb.bz2" in rea6("status").stdout
    assert "Failed: 2018-02." in rea6("status").stdout
    (tmp_path / "aside").rename(victim)
    assert rea6("run", "--resume").stderr.count("skipped") == 2


def test_other_settings_are_neither_reused_nor_replaced(rea6, archive):
    path = rea6.make(archive)
    rea6.plan(archive, "--allow-gaps", "--partition", "genoa", months="2,3")
    assert "skipped" in rea6("task", 1).stderr
    rea6.plan(archive, "--variables", "T")
    for command in [("task", 1), ("merge",), ("run", "--resume")]:
        assert "other settings (variables" in rea6.fails(*command)
    rea6("task", 1, "--force")
    assert "--force" in rea6.fails("merge") and "GHI" in load(path)
    rea6("merge", "--force")
    assert "GHI" not in load(path)


def test_a_month_made_again_is_merged_again(rea6, archive):
    rea6.make(archive)
    assert "up to date" in rea6("merge").stderr
    rea6("task", 1, "--force")
    assert states(rea6)[1] == "rea6 merge" and "merged" in rea6("merge").stderr


def test_a_file_of_the_users_is_not_replaced(rea6, archive):
    rea6.make(archive)
    (rea6.folder / "mine.nc").write_text("mine")
    assert "--force" in rea6.fails("merge", "--output", "mine.nc")


def test_months_on_different_grids_are_refused(rea6, tmp_path):
    synth(tmp_path / "s", "--months", "1", "--window", "0,0,2,2")
    synth(tmp_path / "s", "--months", "2", "--window", "5,0,2,2")
    assert (
        "different grids" in rea6.plan(tmp_path / "s", months="1,2", command="run", code=1).stderr
    )


def test_a_month_with_other_chunks_is_refused(rea6, archive, tmp_path):
    rea6.plan(archive)
    rea6("task", 1)
    month = rea6.folder / "months/COSMO_REA6_2018_Feb.nc"
    tool("nccopy", "-c", "time/12", shutil.move(month, tmp_path), month)
    assert "chunks" in rea6.fails("merge") and rea6.files("output") == []


@pytest.mark.parametrize("output", [[], ["--output", "elsewhere/x.nc"]])
def test_after_cleanup_months_are_still_done_and_can_be_extended(rea6, archive, years, output):
    rea6.plan(archive, "--variables", "all", months="2-3")
    rea6("task", 1), rea6("task", 2)
    rea6("merge", "--cleanup", *output)
    assert not (rea6.folder / "months").exists() and states(rea6)[0] == ["done"] * 2
    longer = load(rea6.make(archive, "--variables", "all", months="1,3"))
    assert rea6.files("months") == ["COSMO_REA6_2018_Jan.nc"]
    xr.testing.assert_equal(longer, load(years / "output/COSMO_REA6_2018.nc").sel(time=longer.time))


def test_cleanup_deletes_nothing_unless_verify_passes(rea6, archive):
    rea6.plan(archive)
    rea6("task", 1)
    with netCDF4.Dataset(rea6.folder / "months/COSMO_REA6_2018_Feb.nc", "r+") as month:
        month["T"][5, 1, 1] += 1
    assert "fails verification" in rea6.fails("merge", "--cleanup")
    assert rea6.files("months") == ["COSMO_REA6_2018_Feb.nc"]
    assert json.loads(rea6("status", "--json").stdout)["merge"]["state"] == "failed"


@pytest.mark.parametrize("cut", [["-x", "-v", "GHI"], ["-d", "x,0,2"]])
def test_cleanup_does_not_trust_an_output_that_was_cut(rea6, archive, cut):
    path = rea6.make(archive)
    tool("ncks", "-O", *cut, path, path)
    assert "has cut" in rea6.fails("merge", "--cleanup") and len(rea6.files("months")) == 1
