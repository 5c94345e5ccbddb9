"""Times rea6 beside its peers, on synthetic months that it makes and keeps in its folder."""

import argparse
import json
import math
import os
import random
import sys
from collections.abc import Callable
from pathlib import Path

from measure import Bench
from server import serving

ROOT = Path(__file__).resolve().parent.parent
PEER = f"'{sys.executable}' '{ROOT}/benches/peers.py'"
# Both hold the Netherlands.
WINDOWS = {"full": "0,0,824,848", "quick": "410,320,103,106"}
QUARTERS = {"full": "200,200,412,424", "quick": WINDOWS["quick"]}
ICON = "--dataset icon-dream-eu"
DEFAULT = "{SWDIFDS_RAD,SWDIRS_RAD,T_2M,U_10M,V_10M}"
APRIL = f"archive/{DEFAULT}/*201804.grb.bz2"
JULY = f"archive/{DEFAULT}/*201807.grb.bz2"
JANUARY = f"archive/{DEFAULT}/*201801.grb.bz2"
# With these, rea6 reads 11 attributes.
INSTANTS = "epw,QV_2M,PMSL,SNOW_DEPTH,U_10M,V_10M,U_EAST,V_NORTH"
MONTH = "main/months/COSMO_REA6_2018_Apr.nc"
THREADS = len(os.sched_getaffinity(0))


def prepare(bench: Bench, size: str) -> None:
    if not (bench.folder / "archive/complete").exists():
        synth = f"synth archive --window {WINDOWS[size]}"
        bench.shell(f"{synth} --months 4 --variables {INSTANTS},PRECIP,WS_100M; {synth} --months 7")
        bench.shell(
            f"{synth} --months 1 --plain; pbzip2 -f archive/*/*.grb; touch archive/complete"
        )
    if not (bench.folder / "tiny/complete").exists():
        bench.shell("synth tiny --year 1995-2019 --window 460,372,5,6; touch tiny/complete")
    bench.shell("rm -rf main work all-years log.txt")
    bench.shell("rea6 plan --work-dir main --year 2018 --months 1,4 --source archive")


def task(flags: str, month: int = 4, threads: int = THREADS) -> str:
    plan = f"rea6 plan --work-dir work --year 2018 --months {month} {flags}"
    return f"{plan}; rea6 task 1 --work-dir work --threads {threads} --timings"


def convert(bench: Bench) -> None:
    unpack = bench.time("lbzip2 -d, April", f"lbzip2 -dc {APRIL} > /dev/null", APRIL)
    ours = bench.time(
        "rea6, April", "rea6 task 2 --work-dir main --timings", APRIL, MONTH, keep=True
    )
    bench.at_most("April from .grb.bz2, against `lbzip2 -d`", ours.wall / unpack.wall, 1.2)
    for name, files, command, output in [
        ("January, multi-stream", JANUARY, "rea6 task 1 --work-dir main", ""),
        ("July", JULY, task("--source archive", 7), "work"),
    ]:
        alone = bench.time(f"lbzip2 -d, {name}", f"lbzip2 -dc {files} > /dev/null", files)
        run = bench.time(f"rea6, {name}", command, files, output)
        bench.at_most(f"{name}, against `lbzip2 -d`", run.wall / alone.wall, 1.2)

    dutch = bench.time("rea6, --country NL", task("--source archive --country NL"), APRIL, "work")
    bench.at_most("A Dutch month, against `lbzip2 -d`", dutch.wall / unpack.wall, 1.05)
    every = "$(ls archive/*/*201804.grb.bz2 | grep -v PRECIP)"
    alone = bench.time("lbzip2 -d, 11 attributes", f"lbzip2 -dc {every} > /dev/null", every)
    run = bench.time(
        "rea6, 17 variables", task(f"--source archive --variables {INSTANTS}"), every, "work"
    )
    bench.at_most("17 variables, against `lbzip2 -d`", run.wall / alone.wall, 1.5)

    many = bench.time("rea6, --threads 16", task("--source archive", threads=16), APRIL, "work")
    bench.at_most("Peak memory of a month with `--threads 16`", many.peak_mib, 768, "MiB")
    first_core = f"taskset -pc {min(os.sched_getaffinity(0))} $$"
    one = bench.time(
        "rea6, one core", f"{first_core}; {task('--source archive', threads=1)}", APRIL, "work"
    )
    bench.at_least(f"{THREADS} cores against one", one.wall / ours.wall, round(0.95 * THREADS, 2))

    to_disk = (
        f'mkdir plain; for f in {APRIL}; do lbzip2 -dc "$f" > "plain/$(basename "$f" .bz2)"; done'
    )
    unpacked = bench.time("lbzip2 -d to disk", to_disk, APRIL, "plain", keep=True)
    plain = bench.time("rea6, from .grb", task("--source plain"), "plain/*", "work")
    formulas = "GHI=SWDIFDS_RAD+SWDIRS_RAD;DHI=SWDIFDS_RAD;T=t-273.15;WS_10M=sqrt(u*u+v*v)"
    inputs = "-chname,2t,t,10u,u,10v,v -merge plain/*"
    cdo = f"cdo -s -P {THREADS} -b F32 -f nc4 -z zip_1 -expr,'{formulas}' {inputs} cdo.nc"
    by_cdo = bench.time("CDO, from .grb", cdo, "plain/*", "cdo.nc")
    by_xarray = bench.time("xarray, from .grb", f"{PEER} convert plain xr.nc", "plain/*", "xr.nc")
    peer = min(by_cdo.wall, by_xarray.wall)
    bench.at_least(
        "April from .grb.bz2, against the faster peer", (unpacked.wall + peer) / ours.wall, 2.5
    )
    bench.at_least("April from .grb, against the faster peer", peer / plain.wall, 6)
    bench.at_most("Output size, against xarray's", ours.output_bytes / by_xarray.output_bytes, 1.05)
    for flags in ["--complevel 2", "--keep-bits 7", "--keep-bits 10", "--keep-bits 13"]:
        bench.time(f"rea6, from .grb, {flags}", task(f"--source plain {flags}"), "plain/*", "work")

    shuffle_messages(bench.folder / "plain/T_2M.2D.201804.grb")
    run = bench.time("rea6, T_2M shuffled", task("--source plain", threads=16), "plain/*", "work")
    bench.at_most("Peak memory with one attribute shuffled", run.peak_mib, 768, "MiB")
    bench.shell("rm -r plain")


def make_icon(bench: Bench, folder: str, window: str) -> None:
    """April of ICON-DREAM-EU, whose messages ecCodes packs with CCSDS."""
    if not (bench.folder / folder / "complete").exists():
        bench.shell(f"synth {folder} {ICON} --months 4 --window {window}")
        repack = "grib_set -r -s packingType=grid_ccsds {} {}.new; mv {}.new {}"
        bench.shell(f"ls {folder}/*/*.grb | xargs -P {THREADS} -I{{}} sh -ec '{repack}'")
        bench.shell(f"touch {folder}/complete")


def overlap(bench: Bench) -> None:
    """A task against its download and its conversion, on a quarter of the grid."""
    window = QUARTERS[bench.folder.name]
    make_icon(bench, "quarter-icon", window)
    if not (bench.folder / "quarter/complete").exists():
        bench.shell(f"synth quarter --months 4 --window {window}; touch quarter/complete")
    with serving(bench.folder.resolve()) as url:
        for name, folder, flags in [("REA6", "quarter", ""), ("ICON", "quarter-icon", ICON)]:
            files = f"{folder}/*/*"
            largest = max(path.stat().st_size for path in bench.folder.glob(files))
            alone = bench.time(
                f"{name}, converting", task(f"{flags} --source {folder}"), files, "work"
            )
            for factor in (0.5, 1, 4):
                source = f"{flags} --source {url}/{largest / alone.wall / factor:.0f}/{folder}"
                command = task(source).replace("task 1", "download")
                fetch = bench.time(f"{name}, downloading ({factor})", command, files, "work")
                both = bench.time(f"{name}, both ({factor})", task(source), files, "work")
                work = f"{name}, a task whose download takes {factor} times its conversion"
                bench.at_most(work, both.wall / max(alone.wall, fetch.wall), 1.1)


def mesh(bench: Bench) -> None:
    make_icon(bench, "icon", WINDOWS[bench.folder.name])
    flags = ICON
    files, made = "icon/*/*", "work/months/ICON_DREAM_EU_2018_Apr.nc"
    command = task(f"{flags} --source icon", threads=16)
    many = bench.time("rea6, ICON, --threads 16", command, files, "work")
    ours = bench.time("rea6, ICON", task(f"{flags} --source icon"), files, "work", keep=True)

    bench.shell(f"{PEER} weigh-mesh icon/invariant/*_grid.nc {made} nearest.npy mesh.nc")
    bench.shell(f"cdo -s -seltimestep,1 -selname,T {made} cells.nc; rm -r work")
    bench.shell("cdo -s gennn,cells.nc mesh.nc weights.nc")
    # CDO is spared undoing the means, for which it has no operator.
    formulas = "GHI=diffuse+direct;DHI=diffuse;T=t-273.15;WS_10M=sqrt(u*u+v*v)"
    names = {"ASWDIFD_S": "diffuse", "ASWDIR_S": "direct", "T_2M": "t", "U_10M": "u", "V_10M": "v"}
    inputs = " ".join(f"-setname,{new} icon/{old}/*201804*" for old, new in names.items())
    remap = "-remap,cells.nc,weights.nc -setgrid,mesh.nc"
    cdo = f"cdo -s -P {THREADS} -b F32 -f nc4 -z zip_1 {remap} -expr,'{formulas}' -merge {inputs}"
    by_cdo = bench.time("CDO, ICON", f"{cdo} cdo.nc", files, "cdo.nc")
    command = f"{PEER} convert-mesh icon nearest.npy xr.nc"
    by_xarray = bench.time("xarray, ICON", command, files, "xr.nc")
    peer = min(by_cdo.wall, by_xarray.wall)
    bench.at_least("A month of ICON-DREAM-EU, against the faster peer", peer / ours.wall, 4)
    bench.at_most(
        "Peak memory of that, on 16 threads too", max(many.peak_mib, ours.peak_mib), 768, "MiB"
    )


def shuffle_messages(path: Path) -> None:
    # A message at a time: a child's peak memory starts from that of this process.
    with path.open("rb") as old:
        size = int.from_bytes(old.read(7)[4:], "big")
        starts = list(range(0, path.stat().st_size, size))
        random.Random(1).shuffle(starts)
        path.unlink()
        with path.open("wb") as new:
            new.writelines(os.pread(old.fileno(), size, start) for start in starts)


def grow(bench: Bench) -> None:
    """Wind at hub height, and one more variable for a month that is there."""
    wind, rain = "archive/WS_100/*201804.nc4", "archive/TOT_PRECIP/*201804.grb.bz2"
    runs = [bench.time("rea6, WS_100M", task("--source archive --variables WS_100M"), wind, "work")]
    peer = bench.time("xarray, WS_100M", f"{PEER} wind {wind} xr.nc", wind, "xr.nc")
    bench.at_least("WS_100M, against xarray", peer.wall / runs[0].wall, 2)

    bench.shell("rea6 task 2 --work-dir main")
    alone = bench.time("rea6, PRECIP", task("--source archive --variables PRECIP"), rain, "work")
    command = f"cp --reflink=never {MONTH} c.nc; sync c.nc"
    copy = bench.time("cp and fsync, April", command, MONTH, "c.nc")
    bench.shell(f"mkdir -p work/months; ln {MONTH} work/months")
    command = task("--source archive --variables +PRECIP")
    runs.append(bench.time("rea6, +PRECIP", command, f"{rain} {MONTH}"))
    bench.shell("rm -r work")
    ratio = runs[1].wall / (alone.wall + copy.wall)
    bench.at_most("Adding PRECIP, against making it alone plus a copy", ratio, 1)
    bench.at_most("Peak memory of those two", max(run.peak_mib for run in runs), 768, "MiB")


def merge(bench: Bench) -> None:
    bench.shell("rea6 task 1 --work-dir main; rea6 task 2 --work-dir main")
    months = f"main/months/COSMO_REA6_2018_Jan.nc {MONTH}"
    # On a virtual machine, memory that has lain unused is several times slower to write to.
    # So each run replaces the output of the one before, and the best of three counts.
    copies, merges, out = [], [], "main/output"
    for round_ in "123":
        copy = f"mkdir {out}; cp --reflink=never {months} {out}; sync {out}/*"
        copies.append(bench.time(f"cp and fsync ({round_})", copy, months, out, keep=True))
        command = "rea6 merge --work-dir main"
        merges.append(bench.time(f"rea6 merge ({round_})", command, months, out, keep=True))
    bench.shell(f"rm -r {out}")
    ours = min(run.wall for run in merges)
    bench.at_most("Merge, against a copy with fsync", ours / min(run.wall for run in copies), 1.3)
    cdo = bench.time(
        "cdo mergetime", f"cdo -s -f nc4 -z zip_1 mergetime {months} m.nc", months, "m.nc"
    )
    # Writing one record at a time into longer chunks would take ncrcat ten times as long.
    maps = "--cnk_plc g3d --cnk_map dmn --cnk_dmn time,1 --cnk_dmn y,824 --cnk_dmn x,848"
    command = f"ncrcat -O -h --no_tmp_fl --cnk_csh {256 << 20} {maps} {months} m.nc"
    nco = bench.time("ncrcat", command, months, "m.nc")
    bench.at_least("Merge, against the faster peer", min(cdo.wall, nco.wall) / ours, 30)
    bench.at_most("Peak memory of a merge of 2 months", merges[0].peak_mib, 200, "MiB")


def make_all_years(bench: Bench) -> str:
    """Converts all 296 months on 6 x 5 cells, and returns the command that plans them."""
    plan = "rea6 plan --work-dir all-years --year 1995-2019 --source tiny"
    bench.shell(f"{plan}; rea6 run --resume --work-dir all-years 2> /dev/null")
    return plan


def archive(bench: Bench) -> None:
    there, plan = "--work-dir all-years", make_all_years(bench)
    months = "all-years/months/*"
    joined = bench.time(
        "rea6 merge, 296 small months", f"rea6 merge {there} -o m.nc", months, "m.nc"
    )
    bench.at_most("Peak memory of a merge of 296 small months", joined.peak_mib, 200, "MiB")
    # Without Slurm on the path, so that a controller's answer is not what gets timed.
    for name, command in [
        ("plan", plan),
        ("status", f"PATH='{ROOT}/target/release' rea6 status {there}"),
    ]:
        run = bench.time(f"rea6 {name}, 296 months done", command, months)
        bench.at_most(f"`{name}` for 296 months", run.wall, 1, "s")

    write_sites(bench, "near.csv", 1000, (52.05, 52.15), (5.1, 5.3))
    extract = "rea6 extract --sites near.csv -o s.parquet all-years/output"
    one = bench.time(
        "rea6 extract, 1,000 sites, 1 year",
        f"{extract}/*_2009.nc",
        "all-years/output/*",
        "s.parquet",
    )
    ten = bench.time(
        "rea6 extract, 1,000 sites, 10 years",
        f"{extract}/*_200?.nc",
        "all-years/output/*",
        "s.parquet",
    )
    bench.at_most("Extract, ten times the years", ten.wall / one.wall, 10)
    bench.at_most("Peak memory of that", ten.peak_mib, 1024, "MiB")


def write_sites(
    bench: Bench, name: str, count: int, lat: tuple[float, float], lon: tuple[float, float]
) -> None:
    rng = random.Random(count)
    rows = [f"{i},{rng.uniform(*lat):.4f},{rng.uniform(*lon):.4f}\n" for i in range(count)]
    (bench.folder / name).write_text("id,lat,lon\n" + "".join(rows))


def extract(bench: Bench) -> None:
    bench.shell("rea6 task 2 --work-dir main")
    box = (
        ((30.0, 68.0), (-10.0, 35.0)) if bench.folder.name == "full" else ((50.0, 53.5), (2.0, 8.0))
    )
    runs = []
    for count in (5000, 50_000):
        write_sites(bench, "sites.csv", count, *box)
        command = f"rea6 extract {MONTH} --sites sites.csv -o s{count}.parquet"
        runs.append(
            bench.time(f"rea6 extract, {count:,} sites", command, MONTH, f"s{count}.parquet")
        )
    command = f"{PEER} extract {MONTH} s5000.parquet.cells.txt s.parquet"
    peer = bench.time("xarray, 5,000 sites", command, MONTH, "s.parquet")
    bench.at_least("Extract 5,000 sites to Parquet, against xarray", peer.wall / runs[0].wall, 4)
    bench.at_most("Extract, ten times the sites", runs[1].wall / runs[0].wall, 10)
    bench.at_most("Peak memory of those", max(run.peak_mib for run in runs), 1024, "MiB")

    bench.shell("head -n 2 s5000.parquet.cells.txt > one.csv")
    ours = bench.time(
        "rea6 extract, one site", f"rea6 extract {MONTH} --sites one.csv -o s.csv", MONTH, "s.csv"
    )
    peer = bench.time("xarray, one site", f"{PEER} extract {MONTH} one.csv s.csv", MONTH, "s.csv")
    bench.at_least("Extract one site, against xarray", peer.wall / ours.wall, 3)


def write_regions(
    bench: Bench, count: int, lat: tuple[float, float], lon: tuple[float, float]
) -> None:
    """Ragged discs of 200 corners, 20 to a row, which together span a box."""
    rng, features = random.Random(count), []
    height, width = (lat[1] - lat[0]) * 20 / count, (lon[1] - lon[0]) / 20
    for index in range(count):
        y, x = lat[0] + (index // 20 + 0.5) * height, lon[0] + (index % 20 + 0.5) * width
        spokes = [(math.tau * corner / 200, rng.uniform(0.45, 0.5)) for corner in range(200)]
        ring = [(x + r * width * math.cos(a), y + r * height * math.sin(a)) for a, r in spokes]
        polygon = {"type": "Polygon", "coordinates": [ring + ring[:1]]}
        features.append({"type": "Feature", "id": index, "properties": {}, "geometry": polygon})
    collection = {"type": "FeatureCollection", "features": features}
    (bench.folder / "regions.geojson").write_text(json.dumps(collection))


def means(bench: Bench) -> None:
    bench.shell("rea6 task 2 --work-dir main")
    cdo = f"cdo -s -P {THREADS} -f nc4 -z zip_1"
    command = f"rea6 export {MONTH} --every day -o d.nc --timings"
    runs = [bench.time("rea6 export, daily means", command, MONTH, "d.nc")]
    peer = bench.time("cdo daymean", f"{cdo} daymean {MONTH} c.nc", MONTH, "c.nc")
    bench.at_least("Daily means, against `cdo daymean`", peer.wall / runs[-1].wall, 4)

    command = f"rea6 export {MONTH} --grid 0.1 -o g.nc --timings"
    runs.append(bench.time("rea6 export, --grid 0.1", command, MONTH, "g.nc", keep=True))
    peer = bench.time("cdo remapbil", f"{cdo} remapbil,g.nc {MONTH} c.nc", MONTH, "c.nc")
    bench.at_least("`--grid`, against `cdo remapbil`", peer.wall / runs[-1].wall, 4)

    is_full = bench.folder.name == "full"
    box = ((35.0, 68.0), (-10.0, 32.0)) if is_full else ((50.0, 53.5), (2.0, 8.0))
    extract = "rea6 extract --regions regions.geojson -o r.parquet --timings"
    for count in (4000, 400):
        write_regions(bench, count, *box)
        runs.append(
            bench.time(f"rea6, {count:,} regions", f"{extract} {MONTH}", MONTH, "r.parquet")
        )
    bench.shell(f"rm g.nc; {PEER} weigh {MONTH} regions.geojson w.npz")
    command = f"{PEER} regions {MONTH} w.npz r.parquet"
    peer = bench.time("xarray, 400 regions", command, MONTH, "r.parquet")
    bench.at_least("400 regions, against xarray", peer.wall / runs[-1].wall, 4)
    bench.at_most("Ten times the regions", runs[-2].wall / runs[-1].wall, 10)

    make_all_years(bench)
    write_regions(bench, 400, (52.05, 52.15), (5.1, 5.3))
    for years, name in [("2009", "1 year"), ("200?", "10 years")]:
        files = f"all-years/output/*_{years}.nc"
        command = f"{extract} {files} --every day"
        runs.append(bench.time(f"rea6, days of 400 regions, {name}", command, files, "r.parquet"))
    bench.at_most("Means, ten times the years", runs[-1].wall / runs[-2].wall, 10)
    bench.at_most("Peak memory of all these means", max(run.peak_mib for run in runs), 512, "MiB")


def make_dutch_years(bench: Bench, sites: int) -> str:
    """24 years of a Dutch window, or of a part of it, and sites in that. Returns their folder."""
    is_full, years = bench.folder.name == "full", "dutch-work/output"
    if not (bench.folder / years / "COSMO_REA6_2018.nc").exists():
        flags = "--year 1995-2018 --variables T,GHI,RH,WS_10M"
        window = "435,349,57,52" if is_full else "458,370,8,9"
        bench.shell(f"synth dutch --plain {flags} --window {window}")
        bench.shell(f"rea6 run --work-dir dutch-work {flags} --source dutch; rm -r dutch")
    box = ((51.3, 53.2), (4.0, 7.0)) if is_full else ((52.0, 52.2), (5.0, 5.4))
    write_sites(bench, "sites.csv", sites, *box)
    return years


def stations(bench: Bench) -> None:
    years = make_dutch_years(bench, 500)
    files, cells = f"{years}/*_200?.nc", "stations/all.parquet.cells.txt"
    if not (bench.folder / "stations/complete").exists():
        extract = f"rea6 extract {files} --sites sites.csv --variables T,RH -o stations/all.parquet"
        bench.shell(f"{extract}; {PEER} write-stations stations/all.parquet stations")
        bench.shell("rm stations/all.parquet; touch stations/complete")
    reads = f"{files} stations/*"
    command = f"rea6 compare {files} --observations stations/produkt* --sites sites.csv > /dev/null"
    ours = bench.time("rea6 compare, 500 stations", command, reads)
    for key in ("time", "digits"):
        command = f"{PEER} scores {years} stations {cells} {key} > /dev/null"
        peer = bench.time(f"xarray and pandas, the scores alone, joined on {key}", command, reads)
        work = f"500 stations for ten years, against pandas joining on {key}"
        bench.at_least(work, peer.wall / ours.wall, 4)
    bench.at_most("Peak memory of that", ours.peak_mib, 1024, "MiB")


def typical(bench: Bench) -> None:
    years = make_dutch_years(bench, 5000)
    command = f"rea6 extract {years}/*.nc --sites sites.csv --pick typical -o t.parquet"
    ours = bench.time("rea6, 5,000 typical years", command, f"{years}/*", "t.parquet")
    command = f"{PEER} typical {years} t.parquet.cells.txt t.parquet"
    peer = bench.time("xarray and pandas, the same", command, f"{years}/*", "t.parquet")
    bench.at_least("5,000 typical years, against xarray with pandas", peer.wall / ours.wall, 10)
    bench.at_most("Peak memory of that", ours.peak_mib, 1024, "MiB")


def verify(bench: Bench) -> None:
    bench.shell("rea6 task 2 --work-dir main")
    ours = bench.time("rea6 verify", f"rea6 verify {MONTH} --timings", MONTH)
    peer = bench.time("cdo infon", f"cdo -s -P {THREADS} infon {MONTH} > /dev/null", MONTH)
    report = bench.time("rea6 report", f"rea6 report {MONTH} -o r.html --timings", MONTH, "r.html")
    bench.at_least("Verify, against `cdo infon`", peer.wall / ours.wall, 1)
    bench.at_most(
        "Peak memory of verify and report", max(ours.peak_mib, report.peak_mib), 1024, "MiB"
    )


def export(bench: Bench) -> None:
    bench.shell("rea6 task 2 --work-dir main")
    bench.time("rea6 fit", f"rea6 fit {MONTH} -o t.json", MONTH, "t.json", keep=True)
    zarr = bench.time("rea6 export, Zarr", f"rea6 export {MONTH} -o t.zarr", MONTH, "t.zarr")
    peer = bench.time("xarray and dask, Zarr", f"{PEER} zarr {MONTH} t.zarr", MONTH, "t.zarr")
    bench.at_least("Zarr, against xarray with dask", peer.wall / zarr.wall, 2)
    command = f"rea6 export {MONTH} --transform t.json --format npy -o npy"
    npy = bench.time("rea6 export, NPY with quantiles", command, MONTH, "npy")
    peer = bench.time(
        "xarray and scikit-learn, NPY", f"{PEER} npy {MONTH} t.json t.npy", MONTH, "t.npy"
    )
    bench.at_least("NPY with quantiles, against scikit-learn", peer.wall / npy.wall, 5)
    bench.at_most("Peak memory of an export", max(zarr.peak_mib, npy.peak_mib), 1024, "MiB")


GROUPS: dict[str, Callable[[Bench], None]] = {
    group.__name__: group
    for group in (
        convert,
        mesh,
        overlap,
        grow,
        merge,
        archive,
        extract,
        means,
        typical,
        stations,
        verify,
        export,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=WINDOWS)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--folder", type=Path, default=ROOT / "target/bench")
    args = parser.parse_args()
    os.environ["PATH"] = (
        f"{ROOT}/target/release:{ROOT}/target/release/examples:{os.environ['PATH']}"
    )
    bench = Bench(args.folder / args.size)
    bench.folder.mkdir(parents=True, exist_ok=True)
    prepare(bench, args.size)
    for name in args.only:
        GROUPS[name](bench)
    print(bench.tables())


if __name__ == "__main__":
    main()
