"""Against Slurm's real daemons."""

import json
import os
import shutil
import subprocess
import tempfile
import time

import meshes
import pandas as pd
import pytest
from conftest import BIN, ROOT, synth
from judges import load
from servers import nginx, wait_until
from test_icon import assert_has_the_hours_that_went_in
from test_samples import assert_is_the_real_series

pytestmark = pytest.mark.slurm


@pytest.fixture(scope="module")
def cluster(request):
    """A test can add lines to slurm.conf as this fixture's parameter."""
    env = os.environ | {"LOCAL_SLURM_EXTRA": getattr(request, "param", "")}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        subprocess.run([ROOT / "tools/local-slurm", "start", folder], check=True, env=env)
        yield {"SLURM_CONF": f"{folder}/slurm.conf", "PATH": f"{BIN}:{os.environ['PATH']}"}
        subprocess.run([ROOT / "tools/local-slurm", "stop", folder], check=True)


@pytest.fixture
def slurm(rea6, cluster):
    rea6.env |= cluster

    def call(*words):
        return subprocess.check_output(words, cwd=rea6.folder, env=rea6.env, text=True).strip()

    yield call
    call("scancel", "--me")


def drain(slurm, seconds=120):
    wait_until(lambda: time.sleep(0.3) or slurm("squeue", "-h") == "", seconds)


def status(rea6):
    return json.loads(rea6("status", "--json").stdout)


def states(rea6):
    return [month["state"] for month in status(rea6)["months"]]


def files_sent(requests):
    return sum((method, status) == ("GET", "200") for method, _, status, _ in requests())


def gate(tmp_path):
    """Flags that hold every job until the returned file exists."""
    return ["--setup", f"until [ -e {tmp_path}/go ]; do sleep 0.1; done"], tmp_path / "go"


@pytest.mark.samples
@pytest.mark.parametrize("merge", [["rea6", "merge"], ["sbatch", "--wait", "slurm/merge.sh"]])
def test_the_main_job_gives_the_real_series(rea6, slurm, samples, merge):
    rea6("plan", "--year", 2018, "--source", samples / "archive-2018")
    slurm("sbatch", "slurm/array.sh")
    drain(slurm)
    slurm(*merge)
    assert_is_the_real_series(load(rea6.folder / "output/COSMO_REA6_2018.nc"), samples)


def test_a_work_directory_with_odd_characters(rea6, slurm, archive):
    rea6.folder /= """a b 'c' "d" $HOME $(touch x) %j 5% #e @PLAN_ID@"""
    rea6.folder.mkdir()
    rea6.plan(archive, "--directive", 'comment=a\' "b" #c --hold', months="1-2")
    job = slurm("sbatch", "--parsable", "slurm/array.sh")
    assert 'Comment=a\' "b" #c --hold' in slurm("scontrol", "show", "job", job)
    rea6("submit")
    drain(slurm)
    assert rea6.files("output") == ["COSMO_REA6_2018_Jan-Feb.nc"] and len(rea6.files("logs")) == 3
    logs = "".join(path.read_text() for path in rea6.folder.glob("logs/*"))
    assert "on 16 threads" in logs and "passes verification" in logs


def test_only_the_failed_month_is_run_again(rea6, slurm, tmp_path):
    source = synth(tmp_path / "s", "--months", "1-3", "--window", "400,400,2,2")
    victim = source / "T_2M/T_2M.2D.201802.grb.bz2"
    sound = victim.read_bytes()
    victim.write_bytes(sound[:-99])
    rea6.plan(source, months="1-3")
    rea6("submit")
    drain(slurm)
    assert states(rea6) == ["done", "failed", "done"] and status(rea6)["next"] == "rea6 submit"
    failed = status(rea6)["months"][1]
    assert "cut off" in failed["reason"] and "cut off" in (rea6.folder / failed["log"]).read_text()

    victim.write_bytes(sound)
    array, merge = rea6("submit", "--dry-run").stdout.splitlines()
    assert "--array=2 " in array and "afterany" in merge and slurm("squeue", "-h") == ""
    rea6("submit", env={"SBATCH_ARRAY_INX": "1-3", "SBATCH_PARTITION": "none"})
    drain(slurm)
    assert status(rea6)["merge"]["state"] == "done"
    assert not any("skipped" in path.read_text() for path in rea6.folder.glob("logs/*"))
    assert "Nothing to submit" in rea6("submit").stdout


def test_the_years_that_are_whole_are_merged(rea6, slurm, tmp_path):
    source = synth(tmp_path / "s", "--year", "2016-2018", "--months", "1", "--window", "9,9,2,2")
    (source / "T_2M/T_2M.2D.201701.grb.bz2").unlink()
    rea6.plan(source, year="2016-2018", months="1")
    rea6("submit")
    drain(slurm)
    assert rea6.files("output") == ["COSMO_REA6_2016_Jan.nc", "COSMO_REA6_2018_Jan.nc"]
    assert "2017 could not be merged" in next(rea6.folder.glob("logs/merge*")).read_text()
    assert status(rea6)["next"] == "rea6 submit" and len(status(rea6)["merge"]["files"]) == 2


def test_twice_submits_nothing_twice_and_scancel_and_requeue_lose_nothing(
    rea6, slurm, archive, tmp_path
):
    flags, go = gate(tmp_path)
    rea6.plan(archive, *flags, "--max-parallel", 2, months="1-3")
    rea6("submit")
    assert "Nothing to submit" in rea6("submit").stdout
    wait_until(lambda: states(rea6) == ["running", "running", "queued"])
    job = status(rea6)["months"][0]["job"]
    slurm("scontrol", "requeue", f"{job}_2")
    slurm("scancel", f"{job}_1")
    wait_until(lambda: states(rea6)[0] == "failed")
    assert "CANCELLED" in status(rea6)["months"][0]["reason"]
    assert "task 1 as" in rea6("submit").stdout
    go.touch()
    drain(slurm)
    assert states(rea6) == ["done"] * 3 and status(rea6)["merge"]["state"] == "done"


def test_a_job_that_fails_before_rea6_starts_is_explained(rea6, slurm, archive):
    rea6.plan(archive, "--setup", "no-such-module load")
    rea6("submit")
    drain(slurm)
    for env in [{}, {"PATH": str(BIN)}]:
        assert "no-such-module: command not found" in rea6("status", env=env).stdout


def test_each_task_waits_only_for_its_own_download(rea6, slurm, archive, tmp_path):
    source = shutil.copytree(archive / "T_2M", tmp_path / "s/T_2M").parent
    (source / "T_2M/T_2M.2D.201801.grb.bz2").unlink()
    with nginx(source, tmp_path / "nginx") as (url, trust, requests):
        rea6.plan(url, "--variables", "T", "--download-job", "--max-parallel", 1, months="1-3")
        rea6("submit", env=trust)
        drain(slurm)
        assert states(rea6) == ["failed", "done", "done"] and files_sent(requests) == 2
        assert "404" in status(rea6)["months"][0]["reason"]
        shutil.copy(archive / "T_2M/T_2M.2D.201801.grb.bz2", source / "T_2M")
        rea6("submit", env=trust)
        drain(slurm)
    assert status(rea6)["merge"]["state"] == "done"


def test_a_wrapper_that_ignores_parsable(rea6, slurm, archive, tmp_path):
    wrapper = tmp_path / "sbatch"
    wrapper.write_text(f'#!/bin/sh\nshift\n{shutil.which("sbatch")} "$@"\necho\n')
    wrapper.chmod(0o755)
    rea6.plan(archive)
    rea6("submit", env={"PATH": f"{tmp_path}:{rea6.env['PATH']}"})
    drain(slurm)
    assert status(rea6)["merge"]["state"] == "done"


def test_all_296_months(rea6, slurm, tmp_path):
    source = synth(tmp_path / "s", "--year", "1995-2019", "--window", "400,400,2,2")
    rea6("plan", "--year", "1995-2019", "--source", source, "--cpus", 2, "--mem", "1G")
    rea6("submit")
    drain(slurm, 600)
    assert states(rea6) == ["done"] * 296 and status(rea6)["merge"]["state"] == "done"
    assert len(rea6.files("output")) == 25


@pytest.mark.parametrize("cluster", ["MinJobAge=5"], indirect=True)
def test_a_failed_download_cancels_no_other_month(rea6, slurm, archive, tmp_path):
    source = shutil.copytree(archive / "T_2M", tmp_path / "s/T_2M").parent
    (source / "T_2M/T_2M.2D.201812.grb.bz2").unlink()
    go = tmp_path / "go"
    # The last download and all tasks are held, until Slurm has forgotten the other downloads.
    is_held = "[[ $SLURM_JOB_NAME == *-task-* || $SLURM_ARRAY_TASK_ID == 24 ]]"
    hold = ["--setup", f"if {is_held}; then until [ -e {go} ]; do sleep 0.2; done; fi"]
    with nginx(source, tmp_path / "nginx") as (url, trust, requests):
        flags = ["--variables", "T", "--download-job", "--max-parallel", 2, *hold]
        rea6.plan(url, *flags, year="2017-2018", months="1-12")
        downloads = rea6("submit", env=trust).stdout.split(".")[0].split()[-1]
        wait_until(lambda: states(rea6)[:2] == ["running"] * 2)
        listing = ["squeue", "-h", "-r", "-t", "all", "-o", "%F"]
        wait_until(lambda: time.sleep(1) or slurm(*listing).split().count(downloads) == 1, 180)
        go.touch()
        drain(slurm)
        assert states(rea6) == ["done"] * 23 + ["failed"] and files_sent(requests) == 23
    assert "404" in status(rea6)["months"][23]["reason"]
    assert rea6.files("output") == ["COSMO_REA6_2017.nc"]


@pytest.mark.parametrize("flags", [[], ["--download-job", "--download-partition", "rome"]])
def test_icon_across_the_end_of_a_month_and_a_leap_day(rea6, slurm, tmp_path, flags):
    root = tmp_path / "server/ICON-DREAM-EU"
    meshes.write_grid(root)
    for attribute in ["ASWDIR_S", "ASWDIFD_S", "T_2M", "TOT_PREC"]:
        for digits, count in [("202001", None), ("202002", None), ("202003", 2)]:
            meshes.write(root, attribute, digits, meshes.month(attribute, digits, count))
    with nginx(root.parent, tmp_path / "nginx") as (url, env, requests):
        rea6.env |= env
        flags = [*meshes.ICON, "--variables", "GHI,DHI,T,PRECIP", "--cleanup", *flags]
        rea6.plan(f"{url}/ICON-DREAM-EU", *flags, year=2020, months="1-2")
        rea6("submit")
        drain(slurm)
        whole = [path for method, path, code, _ in requests() if (method, code) == ("GET", "200")]
    assert len(whole) == len(set(whole)) == 2 * 4 + 1 and not rea6.files("download")
    made = load(rea6.folder / "output/ICON_DREAM_EU_2020_Jan-Feb.nc")
    assert (made.time == pd.date_range("2020-01-01 01:00", "2020-03-01", freq="h")).all()
    assert_has_the_hours_that_went_in(made)
