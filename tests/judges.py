"""Outside readers."""

import bz2
import io
import subprocess
import sys
import tempfile

import numpy as np
import xarray as xr


def tool(*words):
    """The output of a program that must succeed without a warning."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, ""), done
    return done.stdout


def eccodes_points(path):
    """Latitude, longitude and value of each cell of each message, by ecCodes' grib_get_data."""
    data = path.read_bytes()
    with tempfile.NamedTemporaryFile() as plain:
        plain.write(bz2.decompress(data) if path.suffix == ".bz2" else data)
        plain.flush()
        text = tool("grib_get_data", "-m", "nan", "-F", "%.17g", "-L", "%.6f %.6f", plain.name)
    return np.array(
        [np.loadtxt(io.StringIO(part), skiprows=1) for part in text.split("Latitude")[1:]]
    )


def eccodes_values(path, shape):
    return eccodes_points(path)[..., 2].reshape(-1, *shape)


def load(path):
    return xr.load_dataset(path)


def assert_same_values(path, other):
    xr.testing.assert_equal(load(path), load(other))


def energyplus(model, epw, folder):
    """Runs a model, and returns the lines of its error file."""
    program = (
        "import sys; from pyenergyplus.api import EnergyPlusAPI; api = EnergyPlusAPI()\n"
        "sys.exit(api.runtime.run_energyplus(api.state_manager.new_state(), sys.argv[1:]))"
    )
    words = [sys.executable, "-c", program, "-d", folder, "-w", epw, model]
    done = subprocess.run(words, capture_output=True, check=False)
    errors = (folder / "eplusout.err").read_text()
    assert done.returncode == 0, errors
    return errors.splitlines()
