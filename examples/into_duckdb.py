"""Each site's sunshine and mean temperature, from a Parquet or CSV file of `rea6 extract`.

python into_duckdb.py weather.parquet
"""

import sys

import duckdb

path = sys.argv[1]
if path.endswith(".csv"):
    weather = duckdb.read_csv(path, dtype={"site": "VARCHAR"})
else:
    weather = duckdb.read_parquet(path)

summary = weather.aggregate("site, sum(GHI) / 1000 AS kwh_per_m2, avg(T) AS mean_t").order("site")
print(summary.df().to_csv(index=False), end="")
