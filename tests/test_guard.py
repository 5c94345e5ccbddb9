"""An output replaces an earlier output of its own kind, and nothing else."""

import os
import shutil
import stat
import subprocess

import netCDF4
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr
from judges import load

AT = ["--at", "52.10,5.18"]
MONTH = "months/COSMO_REA6_2018_Feb.nc"
MERGED = "output/COSMO_REA6_2018_Feb.nc"
FILES = {
    "a.csv": ["extract", MERGED, *AT, "--format", "csv"],
    "a.parquet": ["extract", MERGED, *AT, "--format", "parquet"],
    "a.png": ["plot", MERGED, "--variable", "T"],
    "a.gif": ["plot", MERGED, "--variable", "T", "--to", "2018-02-01T02:00"],
    "a.html": ["report", MERGED],
    "a.json": ["fit", MERGED, "--force"],
    "a.nc": ["merge", "--force"],
}
FOLDERS = {name: ["export", MERGED, "--format", name, "--force"] for name in ["zarr", "npy"]}
WRITERS = FILES | FOLDERS


@pytest.fixture
def made(rea6, archive):
    rea6.make(archive, "--variables", "T")
    return rea6


def snapshot(path):
    files = [path] if path.is_file() else path.rglob("*")
    return {file: file.read_bytes() for file in files if file.is_file()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("name", WRITERS)
def test_a_link_is_written_through_and_the_mode_is_kept(made, tmp_path, name):
    link, real = made.folder / name, tmp_path / "elsewhere" / name
    link.symlink_to(real)
    made(*WRITERS[name], "-o", name)
    private = 0o700 if real.is_dir() else 0o600
    real.chmod(private)
    before = real.stat().st_ino
    made(*WRITERS[name], "-o", name)
    assert link.is_symlink() and real.stat().st_ino != before and mode(real) == private


@pytest.mark.parametrize("name", FILES)
def test_no_other_file_is_replaced_by_any_spelling_of_its_path(made, name):
    path = made.folder / name
    for content in [b"mine", b"\x89PNG mine", (made.folder / "plan.json").read_bytes()]:
        path.write_bytes(content)
        assert "in the way" in made.fails(*FILES[name], "-o", f"new/../{name}")
        assert path.read_bytes() == content and not (made.folder / "new").exists()


@pytest.mark.parametrize("name", FILES)
def test_a_pipe_is_written_to(made, name):
    os.mkfifo(pipe := made.folder / name)
    with (made.folder / "copy").open("wb") as copy:
        reader = subprocess.Popen(["cat", pipe], stdout=copy)
        made(*FILES[name], "-o", name)
        assert reader.wait(10) == 0 and pipe.is_fifo()
    made(*FILES[name], "-o", f"plain-{name}")
    sizes = [(made.folder / file).stat().st_size for file in ["copy", f"plain-{name}"]]
    assert sizes[0] == sizes[1] > 0


def test_standard_output_by_name_is_appended_to(made):
    (log := made.folder / "log").write_text("mine\n")
    with log.open("a") as out:
        assert made.start(*FILES["a.csv"], "-o", "/dev/stdout", stdout=out).wait() == 0
    assert log.read_text() == "mine\n" + made(*FILES["a.csv"]).stdout


@pytest.mark.parametrize("name", ["a.html", "a.nc"])
def test_no_message_ends_up_in_an_output_on_standard_output(made, name):
    piped = made.start(*FILES[name], "-o", "/dev/stdout", text=False).communicate()[0]
    made(*FILES[name], "-o", name)
    assert len(piped) == (made.folder / name).stat().st_size


def test_months_are_not_cleaned_up_after_a_merge_to_a_device(made):
    assert "device" in made.fails("merge", "--cleanup", "-o", "/dev/null")
    assert (made.folder / MONTH).exists()


@pytest.mark.parametrize("name", FOLDERS)
def test_no_other_folder_is_replaced(made, name):
    other = next(kind for kind in FOLDERS if kind != name)
    made(*FOLDERS[other], "-o", "other")
    before = snapshot(made.folder)
    for target in ["output", "months", "slurm", "other", ".", "new/..", "new/../../work"]:
        made.fails(*FOLDERS[name], "-o", target)
    assert snapshot(made.folder) == before


@pytest.mark.parametrize(
    ("name", "added"),
    [("npy", "notes.txt"), ("npy", "splits/data.npy"), ("zarr", "T/c/notes"), ("zarr", "mine/c/0")],
)
def test_a_file_that_was_added_to_an_export_is_not_lost(made, name, added):
    made(*FOLDERS[name], "-o", "t")
    (path := made.folder / "t" / added).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    assert added in made.fails(*FOLDERS[name], "-o", "t") and path.read_text() == "mine"


def test_inputs_and_other_netcdf_are_never_an_output(made):
    shutil.copy(made.folder / MERGED, made.folder / "other.nc4")
    xr.Dataset({"T": ("n", [1.0])}).to_netcdf(made.folder / "theirs.nc")
    before = snapshot(made.folder)
    assert "destroy" in made.fails(*FILES["a.csv"], "-o", f"new/../{MERGED}")
    assert "not a CSV table" in made.fails(*FILES["a.csv"], "-o", "other.nc4")
    assert "not a NetCDF file that rea6" in made.fails("merge", "--force", "-o", "theirs.nc")
    assert "destroy" in made.fails("merge", "--force", "-o", MONTH)
    assert before.items() <= snapshot(made.folder).items()


def test_a_column_that_was_added_to_a_table_is_not_lost(made):
    (made.folder / "a.csv").write_text("site,time,T,load\n")
    assert "column load" in made.fails(*FILES["a.csv"], "-o", "a.csv")


def test_what_python_added_to_parquet_or_zarr_is_not_lost(made):
    made(*FILES["a.parquet"], "-o", "a.parquet")
    table = pq.read_table(path := made.folder / "a.parquet")
    pq.write_table(table.append_column("load", table["T"]), path)
    assert "in the way" in made.fails(*FILES["a.parquet"], "-o", "a.parquet")
    made(*FOLDERS["zarr"], "-o", "t")
    zarr.open_group(made.folder / "t").attrs["mine"] = 1
    assert "attribute mine" in made.fails(*FOLDERS["zarr"], "-o", "t")


def test_files_in_a_folder_pass_the_guard_one_by_one(made, tmp_path):
    command = ["extract", MERGED, *AT, "--at", "52.2,5.2", "--format", "sef", "-o", "sef"]
    made(*command)
    first, second = sorted(made.folder.glob("sef/*"))
    first.chmod(0o600)
    second.symlink_to(second.rename(tmp_path / "linked.tsv"))
    (made.folder / "sef/notes").write_text("mine")
    made(*command)
    assert mode(first) == 0o600 and second.is_symlink() and len(made.files("sef")) == 3
    second.write_text("mine")
    before = first.stat().st_ino
    assert second.resolve().name in made.fails(*command) and first.stat().st_ino == before


ADDITIONS = {
    "variable DNI": lambda file: file.createVariable("DNI", "f4", ("time", "y", "x")),
    "variable mask": lambda file: file.createVariable("mask", "i1", ("y", "x")),
    "attribute project": lambda file: file.setncattr("project", "mine"),
    "attribute note of T": lambda file: file["T"].setncattr("note", "mine"),
    "group notes": lambda file: file.createGroup("notes"),
}


@pytest.mark.parametrize("addition", ADDITIONS)
def test_what_was_added_to_a_netcdf_file_is_not_lost(made, addition):
    with netCDF4.Dataset(made.folder / MERGED, "r+") as file:
        ADDITIONS[addition](file)
    before = snapshot(made.folder / MERGED)
    assert "up to date" in made("merge").stderr
    made("task", 1, "--force")
    for flags in [[], ["--force"]]:
        assert addition in made.fails("merge", *flags)
    assert snapshot(made.folder / MERGED) == before


def test_a_month_file_with_an_addition_is_neither_replaced_nor_cleaned_up(made):
    with netCDF4.Dataset(made.folder / MONTH, "r+") as file:
        ADDITIONS["variable mask"](file)
    assert "variable mask" in made.fails("task", 1, "--force")
    assert "kept a month file" in made("merge", "--cleanup").stderr
    assert "mask" in load(made.folder / MONTH)


def test_a_damaged_file_can_be_made_again(made):
    for path, command in [(MONTH, ["task", 1]), (MERGED, ["merge"])]:
        os.truncate(made.folder / path, 90_000)
        made(*command, "--force")
    made("verify", MERGED)


@pytest.mark.parametrize("name", ["plan.json", "slurm/merge.sh"])
def test_plan_replaces_no_file_of_the_users_even_by_force(rea6, name):
    (path := rea6.folder / name).parent.mkdir(exist_ok=True)
    path.write_text('{"mine": 1}')
    assert "in the way" in rea6.fails("plan", "--year", 2018, "--force")
    assert rea6.files(".") == [path.name] and path.read_text() == '{"mine": 1}'


@pytest.mark.parametrize(
    "row", ["a,2018-01-02T01:00Z,3.4", "a,2018-01-02 01:00:00Z,3.4", "a,2018-01-02T01:00:00Z,3.0"]
)
def test_measurements_under_the_same_header_are_not_lost(made, row):
    (made.folder / "a.csv").write_text(f"site,time,T\n{row}\n")
    assert "in the way" in made.fails(*FILES["a.csv"], "-o", "a.csv")
    for _ in range(2):
        made(*FILES["a.csv"], "--every", "day", "--timezone", "CET", "-o", "b.csv")
