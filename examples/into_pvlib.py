"""The yearly light on a tilted panel, from a CSV or EPW file that `rea6 extract` wrote.

python into_pvlib.py debilt.csv 52.10 5.18     (extracted from files with DNI)
python into_pvlib.py debilt_2018.epw
"""

import sys

import pandas as pd
import pvlib

if sys.argv[1].endswith(".epw"):
    weather, site = pvlib.iotools.read_epw(sys.argv[1])
    latitude, longitude = site["latitude"], site["longitude"]
    # pvlib labels an EPW hour by its start, and the radiation is that hour's mean.
    weather.index += pd.Timedelta(minutes=30)
else:
    weather = pd.read_csv(sys.argv[1], index_col="time", parse_dates=True, dtype={"site": str})
    weather = weather.rename(columns=str.lower)
    latitude, longitude = float(sys.argv[2]), float(sys.argv[3])

sun = pvlib.solarposition.get_solarposition(weather.index, latitude, longitude)
panel = pvlib.irradiance.get_total_irradiance(
    35, 180, sun.zenith, sun.azimuth, weather.dni, weather.ghi, weather.dhi
)
print(f"{panel.poa_global.sum() / 1000:.1f} kWh/m2 on a panel tilted 35 degrees to the south")
