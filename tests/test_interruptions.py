"""Whatever stops it, a file under its final name is whole, and running again finishes the job."""

import random
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest
from conftest import Rea6
from judges import assert_same_values, load
from servers import nginx

STEPS = [("download",), ("task", 1), ("merge",)]
OUTPUT = "output/COSMO_REA6_2018_Feb.nc"


@pytest.fixture
def planned(rea6, wide_archive, tmp_path):
    with nginx(wide_archive, tmp_path / "nginx") as (url, trust, _):
        rea6.env |= trust
        rea6.plan(url, "--variables", "T,DHI", "--keep-grib")
        yield rea6


def assert_whole(rea6, wide_archive, wide):
    for path in rea6.folder.glob("download/*/[!.]*"):
        assert path.read_bytes() == (wide_archive / path.parent.name / path.name).read_bytes()
    for path in rea6.folder.glob("decompress/*/[!.]*"):
        assert path.read_bytes().count(b"7777GRIB") >= 671 and path.read_bytes().endswith(b"7777")
    for path in rea6.folder.glob("*/[!.]*.nc"):
        assert load(path)[["T", "DHI"]].equals(load(wide)[["T", "DHI"]])


def leftovers(rea6):
    return [name for name in rea6.files(".") if name.endswith((".part", ".rea6-tmp"))]


@pytest.mark.parametrize("rounds", [10, pytest.param(100, marks=pytest.mark.long)])
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_a_signal_at_any_moment(planned, wide_archive, wide, stop, rounds):
    rng, seconds, interrupted = random.Random(stop), [], 0
    for step in STEPS:
        start = time.monotonic()
        planned(*step)
        seconds.append(time.monotonic() - start)
    for index in (round_ % 3 for round_ in range(rounds)):
        for folder in ["download", "months", "output"][index:] + ["decompress"] * (index < 2):
            shutil.rmtree(planned.folder / folder)
        process = planned.start(*STEPS[index])
        time.sleep(rng.uniform(0, seconds[index]))
        process.send_signal(stop)
        interrupted += process.wait() != 0
        assert_whole(planned, wide_archive, wide)
        for step in STEPS[index:]:
            planned(*step)
        assert_whole(planned, wide_archive, wide)
        assert (planned.folder / OUTPUT).exists() and leftovers(planned) == []
    assert interrupted > 0


AT = ["--at", "52.10,5.18", "--at", "52.2,5.3"]
# The output's name, the command, and a flag whose two values make the old and the new output.
WRITERS = {
    "t.zarr": (["export", "--force"], "--variables", ["T", "T,GHI"]),
    "npy": (["export", "--force", "--format", "npy"], "--variables", ["T", "T,GHI"]),
    "e.nc": (["export", "--force", "--every", "day"], "--stat", ["min", "max"]),
    "t.tif": (["export", "--force"], "--variables", ["T", "T,GHI"]),
    "t.json": (["fit", "--force", "--variables", "T"], "--seed", [1, 2]),
    "t.csv": (["extract", *AT], "--variables", ["T", "T,GHI"]),
    "t.parquet": (["extract", *AT], "--variables", ["T", "T,GHI"]),
    "epw": (["extract", *AT, "--format", "epw"], "--utc-offset", [1, 2]),
    "sef": (["extract", *AT, "--format", "sef", "--variables", "T"], "--threads", [1, 2]),
    "t.png": (["plot"], "--variable", ["T", "GHI"]),
    "t.gif": (["plot", "--to", "2018-01-01T02:00"], "--variable", ["T", "GHI"]),
    "t.html": (["report"], "--threads", [1, 2]),
    "t.nc": (["merge", "--force"], "--threads", [1, 2]),
    "man": (["man"], "--threads", [1, 2]),
    "plan": (["plan", "--source", "http://127.0.0.1:9"], "--year", [2017, 2018]),
}


def visible(path):
    """The content of each file that is not hidden."""
    if path.suffix == ".nc":
        return {"": load(path)["T"].values.tobytes()}
    files = {str(file.relative_to(path)): file for file in [path, *path.rglob("*")]}
    shown = {
        name: f for name, f in files.items() if f.is_file() and not re.search(r"(^|/)\.\w", name)
    }
    # Zarr's shards hold their chunks in any order.
    return {n: f.stat().st_size if "/c/" in n else f.read_bytes() for n, f in shown.items()}


@pytest.mark.parametrize("rounds", [4, pytest.param(100, marks=pytest.mark.long)])
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_signal_leaves_the_old_output_or_the_new(rea6, archive, name, stop, rounds):
    (command, *flags), flag, values = WRITERS[name]
    variables = "epw" if name == "epw" else "T" if name == "t.html" else "T,GHI"
    source = rea6.make(archive, "--variables", variables, months="1-12" if name == "epw" else "1")
    files = [] if command in ["merge", "man", "plan"] else [source]
    words = [command, *files, *flags, "--work-dir" if command == "plan" else "--output", name, flag]
    path, versions = rea6.folder / name, []
    for value in values:
        start = time.monotonic()
        rea6(*words, value)
        seconds = time.monotonic() - start
        versions.append(visible(path))

    rng, interrupted = random.Random(stop), 0
    while interrupted < rounds:
        process = rea6.start(*words, values[1 - versions.index(versions[-1])])
        # Half of the signals aim at the end, where the output takes its name.
        time.sleep(rng.uniform(rng.choice([0, 0.7]), 1.1) * seconds)
        process.send_signal(stop)
        process.communicate()
        interrupted += process.returncode != 0
        seconds *= 1.02 if process.returncode else 0.9
        found = visible(path)
        if name in ["epw", "plan"]:
            # Each of these files is an output of its own.
            assert found.keys() == versions[0].keys()
            assert all(found[file] in [v[file] for v in versions] for file in found)
        else:
            assert found in versions
        versions.append(found if found in versions else versions[-1])
    rea6(*words, values[0])
    assert visible(path) == versions[0] and not list(rea6.folder.rglob("*.rea6-*"))


def test_two_processes_on_one_task(planned, wide_archive, wide):
    for step in STEPS[1:]:
        pair = [planned.start(*step), planned.start(*step)]
        assert [process.wait() for process in pair] == [0, 0], [p.stderr.read() for p in pair]
        assert_whole(planned, wide_archive, wide)
    assert (planned.folder / OUTPUT).exists() and leftovers(planned) == []


@pytest.mark.parametrize("limit", [3000, 150_000, 2_000_000])
def test_a_write_that_fails(planned, wide_archive, wide, limit):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    for step in STEPS:
        assert "cannot write" in planned.fails(*step, preexec_fn=limit_files)
        assert_whole(planned, wide_archive, wide)
        planned(*step)
    assert_whole(planned, wide_archive, wide)
    assert leftovers(planned) == []


@pytest.mark.root
def test_a_full_disk(rea6, wide_archive, wide, tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", rea6.folder], check=True)
    try:
        with nginx(wide_archive, tmp_path / "nginx") as (url, trust, _):
            rea6.env |= trust
            rea6.plan(url, "--variables", "T,DHI")
            errors = set()
            for megabytes in range(2, 100, 3):
                remount = ["mount", "-o", f"remount,size={megabytes}m", rea6.folder]
                subprocess.run(remount, check=True)
                process = rea6.start("run", "--resume")
                error = process.communicate()[1]
                assert_whole(rea6, wide_archive, wide)
                if process.returncode == 0:
                    break
                assert process.returncode == 1 and "space" in error, error
                errors.add("not enough space" in error)
        assert errors == {True, False}, "both the check beforehand and a failed write"
        undisturbed = Rea6(tmp_path).make(wide_archive, "--variables", "T,DHI")
        assert_same_values(rea6.folder / OUTPUT, undisturbed)
    finally:
        subprocess.run(["umount", "--lazy", rea6.folder], check=True)


@pytest.mark.root
def test_the_room_for_kept_grib_is_checked_beforehand(planned):
    kept = planned.folder / "decompress"
    kept.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", kept], check=True)
    try:
        assert re.search("not enough space in .*decompress", planned.fails("task", 1))
    finally:
        subprocess.run(["umount", "--lazy", kept], check=True)
    planned("task", 1)
    assert len(list(kept.rglob("*.grb"))) == 2
