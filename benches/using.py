"""From finished files to results."""

from inputs import (
    MONTH,
    PEER,
    THREADS,
    make_all_years,
    make_dutch,
    make_dutch_years,
    write_regions,
    write_sites,
)
from measure import Bench

JULY = "--from 2018-07 --to 2018-07"


def extract(bench: Bench) -> None:
    bench.shell("rea6 task 2 --work-dir main")
    is_full = bench.folder.name == "full"
    box = ((30.0, 68.0), (-10.0, 35.0)) if is_full else ((50.0, 53.5), (2.0, 8.0))
    command = f"rea6 extract {MONTH} --sites sites.csv -o s.parquet"
    write_sites(bench, "sites.csv", 50_000, *box)
    many = bench.time("`extract`, 50,000 sites", command, MONTH, "s.parquet")
    write_sites(bench, "sites.csv", 5000, *box)
    ours = bench.time("`extract`, 5,000 sites", command, MONTH, "s.parquet")
    peer = f"{PEER} extract {MONTH} s.parquet.cells.txt s.parquet"
    bench.row(ours, bench.time("xarray", peer, MONTH, "s.parquet"))
    bench.row(many)

    bench.shell("head -n 2 s.parquet.cells.txt > one.csv")
    command = f"rea6 extract {MONTH} --sites one.csv -o s.csv"
    ours = bench.time("`extract`, one site", command, MONTH, "s.csv")
    bench.row(ours, bench.time("xarray", f"{PEER} extract {MONTH} one.csv s.csv", MONTH, "s.csv"))

    make_all_years(bench)
    write_sites(bench, "near.csv", 1000, (52.05, 52.15), (5.1, 5.3))
    for years, name in [("2009", "a year"), ("200?", "ten years")]:
        files = f"all-years/output/*_{years}.nc"
        command = f"rea6 extract {files} --sites near.csv -o s.parquet"
        bench.row(bench.time(f"1,000 sites on a small grid, {name}", command, files, "s.parquet"))


def means(bench: Bench) -> None:
    bench.shell("rea6 task 2 --work-dir main")
    cdo = f"cdo -s -P {THREADS} -f nc4 -z zip_1"
    ours = bench.time("Daily means", f"rea6 export {MONTH} --every day -o d.nc", MONTH, "d.nc")
    bench.row(ours, bench.time("`cdo daymean`", f"{cdo} daymean {MONTH} c.nc", MONTH, "c.nc"))

    command = f"rea6 export {MONTH} --grid 0.1 -o g.nc"
    ours = bench.time("`--grid 0.1`", command, MONTH, "g.nc", keep=True)
    peer = bench.time("`cdo remapbil`", f"{cdo} remapbil,g.nc {MONTH} c.nc", MONTH, "c.nc")
    bench.row(ours, peer)

    is_full = bench.folder.name == "full"
    box = ((35.0, 68.0), (-10.0, 32.0)) if is_full else ((50.0, 53.5), (2.0, 8.0))
    command = f"rea6 extract {MONTH} --regions regions.geojson -o r.parquet"
    write_regions(bench, 4000, *box)
    many = bench.time("4,000 regions", command, MONTH, "r.parquet")
    write_regions(bench, 400, *box)
    ours = bench.time("400 regions", command, MONTH, "r.parquet")
    bench.shell(f"rm g.nc; {PEER} weigh {MONTH} regions.geojson w.npz")
    command = f"{PEER} regions {MONTH} w.npz r.parquet"
    bench.row(ours, bench.time("xarray", command, MONTH, "r.parquet"))
    bench.row(many)


def formats(bench: Bench) -> None:
    """The other writers, for a Dutch year of the `epw` variables."""
    year = make_dutch(bench, "epw", "--year 2018 --variables epw", 500) + "/*.nc"
    extract = f"rea6 extract {year} --sites sites.csv"
    command = f"{extract} --variables GHI,DHI,T,WS_10M -o s.csv"
    ours = bench.time("500 Dutch sites for a year, as CSV", command, year, "s.csv")
    peer = f"{PEER} extract {year} s.csv.cells.txt s.csv"
    bench.row(ours, bench.time("xarray", peer, year, "s.csv"))
    for work, command, output in [
        ("Those sites as EPW", f"{extract} --format epw", "epw-files"),
        ("Those sites as SEF, ten variables", f"{extract} --format sef", "sef-files"),
        ("A Dutch year for atlite", f"rea6 export {year} --format atlite", "cutout.nc"),
        ("Its days as GeoTIFF", f"rea6 export {year} --every day", "days.tif"),
        ("Its July as an animation", f"rea6 plot {year} --variable T {JULY}", "july.gif"),
    ]:
        bench.row(bench.time(work, f"{command} -o {output}", year, output))


def typical(bench: Bench) -> None:
    years = make_dutch_years(bench, 5000)
    command = f"rea6 extract {years}/*.nc --sites sites.csv --pick typical -o t.parquet"
    ours = bench.time("5,000 typical years", command, f"{years}/*", "t.parquet")
    command = f"{PEER} typical {years} t.parquet.cells.txt t.parquet"
    bench.row(ours, bench.time("xarray and pandas", command, f"{years}/*", "t.parquet"))


def stations(bench: Bench) -> None:
    years = make_dutch_years(bench, 500)
    files, cells = f"{years}/*_200?.nc", "stations/all.parquet.cells.txt"
    if not (bench.folder / "stations/complete").exists():
        extract = f"rea6 extract {files} --sites sites.csv --variables T,RH -o stations/all.parquet"
        bench.shell(f"{extract}; {PEER} write-stations stations/all.parquet stations")
        bench.shell("rm stations/all.parquet; touch stations/complete")
    reads = f"{files} stations/*"
    command = f"rea6 compare {files} --observations stations/produkt* --sites sites.csv > /dev/null"
    peer = f"{PEER} scores {years} stations {cells}"
    bench.row(
        bench.time("`compare`, 500 stations for ten years", command, reads),
        bench.time("xarray and pandas, the scores alone", f"{peer} time > /dev/null", reads),
        bench.time("the same without reading dates", f"{peer} digits > /dev/null", reads),
    )


def seeing(bench: Bench) -> None:
    bench.shell("rea6 task 2 --work-dir main")
    ours = bench.time("`verify`", f"rea6 verify {MONTH}", MONTH)
    peer = bench.time("`cdo infon`", f"cdo -s -P {THREADS} infon {MONTH} > /dev/null", MONTH)
    bench.row(ours, peer)
    bench.row(bench.time("`report`", f"rea6 report {MONTH} -o r.html", MONTH, "r.html"))
    command = f"rea6 plot {MONTH} --variable T -o p.png"
    ours = bench.time("`plot`, the month's mean", command, MONTH, "p.png")
    command = f"cdo -s -P {THREADS} timmean -selname,T {MONTH} c.nc"
    bench.row(ours, bench.time("`cdo timmean`, which draws nothing", command, MONTH, "c.nc"))


def tensors(bench: Bench) -> None:
    bench.shell("rea6 task 2 --work-dir main")
    bench.row(bench.time("`fit`", f"rea6 fit {MONTH} -o t.json", MONTH, "t.json", keep=True))
    ours = bench.time("Zarr", f"rea6 export {MONTH} -o t.zarr", MONTH, "t.zarr")
    bench.row(ours, bench.time("xarray and dask", f"{PEER} zarr {MONTH} t.zarr", MONTH, "t.zarr"))
    command = f"rea6 export {MONTH} --transform t.json --format npy -o npy"
    ours = bench.time("NPY with quantiles", command, MONTH, "npy")
    command = f"{PEER} npy {MONTH} t.json t.npy"
    bench.row(ours, bench.time("xarray and scikit-learn", command, MONTH, "t.npy"))
