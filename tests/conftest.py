"""Runs the real binary in a fresh folder, with an environment that can reach only loopback."""

import os
import subprocess
from pathlib import Path

import ladybug  # noqa: F401 (its first import makes a folder, which workers would race for)
import pytest

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("REA6_BIN", ROOT / "target/release"))


class Rea6:
    def __init__(self, folder):
        self.folder = folder
        # No Slurm on the path, and a default source that refuses connections.
        self.env = {"PATH": str(BIN), "COSMO_BASE_URL": "http://127.0.0.1:9"}
        self.env["REA6_RETRY_SECONDS"] = "0.01"

    def start(self, *words, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        command = [BIN / "rea6", *map(str, words)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env | (env or {}), **options)

    def __call__(self, *words, code=0, **options):
        process = self.start(*words, **options)
        out, err = process.communicate(timeout=300)
        assert process.returncode == code and "panicked" not in err, out + err
        return subprocess.CompletedProcess(words, code, out, err)

    def fails(self, *words, code=1, **options):
        return self(*words, code=code, **options).stderr

    def plan(self, source, *flags, months="2", year=2018, command="plan", **options):
        return self(
            command, "--year", year, "--months", months, "--source", source, *flags, **options
        )

    def make(self, source, *flags, **options):
        """Runs all three steps, and returns the merged file."""
        self.plan(source, *flags, command="run", **options)
        return max(self.folder.glob("output/*.nc"), key=lambda path: path.stat().st_mtime_ns)

    def files(self, folder):
        found = (self.folder / folder).rglob("*")
        return sorted(path.name for path in found if path.is_file())


def synth(folder, *flags):
    subprocess.run([BIN / "examples/synth", folder, *flags], check=True)
    return folder


@pytest.fixture
def rea6(tmp_path):
    (tmp_path / "work").mkdir()
    return Rea6(tmp_path / "work")


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """2016 to 2018 and every attribute, on 9 x 8 cells around De Bilt (row 4, column 4)."""
    flags = ["--year", "2016-2018", "--variables", "all", "--window", "458,370,8,9"]
    return synth(tmp_path_factory.mktemp("archive"), *flags)


@pytest.fixture(scope="session")
def years(archive, tmp_path_factory):
    """A work directory in which all of `archive` is converted."""
    rea6 = Rea6(tmp_path_factory.mktemp("years"))
    rea6.make(archive, "--variables", "all", year="2016-2018", months="1-12")
    return rea6.folder


@pytest.fixture(scope="session")
def plain_years(archive, tmp_path_factory):
    """The same with the `epw` variables alone, so without terrain, rain or long-wave."""
    rea6 = Rea6(tmp_path_factory.mktemp("plain-years"))
    rea6.make(archive, "--variables", "epw", year="2016-2018", months="1-12")
    return rea6.folder


@pytest.fixture(scope="session")
def wide_archive(tmp_path_factory):
    """February 2018 on 107 x 61 cells around the Netherlands: many blocks, and ragged chunks."""
    return synth(tmp_path_factory.mktemp("wide"), "--months", "2", "--window", "433,320,61,107")


@pytest.fixture(scope="session")
def wide(wide_archive, tmp_path_factory):
    return Rea6(tmp_path_factory.mktemp("wide-work")).make(wide_archive, "--variables", "+WD_10M")


@pytest.fixture(scope="session")
def samples():
    if not os.environ.get("REA6_SAMPLES"):
        pytest.fail("set REA6_SAMPLES to the folder of real data")
    return Path(os.environ["REA6_SAMPLES"]).resolve()
