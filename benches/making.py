"""From the archive to finished files."""

import os

from inputs import (
    APRIL,
    ICON,
    INSTANTS,
    JANUARY,
    JULY,
    MONTH,
    PEER,
    QUARTERS,
    ROOT,
    THREADS,
    WINDOWS,
    make_all_years,
    make_icon,
    shuffle_messages,
    task,
)
from measure import Bench, Run
from server import serving


def writer_and_copy(bench: Bench, work: str, month: str) -> tuple[Run, Run]:
    """The writer of the last run, which more cores do not speed up, and the disk's time."""
    stages = bench.stages()
    share = 100 * stages["write HDF5"] / stages["total"]
    copy = bench.best(
        "`cp` and fsync", f"cp --reflink=never {month} c.nc; sync c.nc", month, "c.nc"
    )
    return Run(f"{work}: the one writer, {share:.1f} % of all work", stages["write HDF5"]), copy


def packed(bench: Bench) -> None:
    """From .grb.bz2, against only unpacking it."""
    every = "$(ls archive/*/*201804.grb.bz2 | grep -v PRECIP)"
    flags = f"--source archive --variables {INSTANTS}"
    for work, files, command in [
        ("January, from bzip2 in many streams", JANUARY, task("--source archive", 1)),
        ("July", JULY, task("--source archive", 7)),
        ("April, 17 variables", every, task(flags)),
    ]:
        unpack = bench.time("`lbzip2 -d` alone", f"lbzip2 -dc {files} > /dev/null", files)
        bench.row(bench.time(work, command, files, "work"), unpack)
    first_core = f"taskset -pc {min(os.sched_getaffinity(0))} $$"
    tight = f"export SLURM_MEM_PER_NODE=850; {task(flags, threads=16)}"
    for work, files, command in [
        ("April, the Netherlands", APRIL, task("--source archive --country NL")),
        ("April on one core", APRIL, f"{first_core}; {task('--source archive', threads=1)}"),
        ("April on 16 threads", APRIL, task("--source archive", threads=16)),
        ("17 variables on 16 threads, given 850 MiB", every, tight),
    ]:
        bench.row(bench.time(work, command, files, "work"))


def convert(bench: Bench) -> None:
    ours = bench.time("April, from .grb.bz2", task("--source archive"), APRIL, "work")
    unpack = bench.time("`lbzip2 -d` alone", f"lbzip2 -dc {APRIL} > /dev/null", APRIL)
    to_disk = (
        f'mkdir plain; for f in {APRIL}; do lbzip2 -dc "$f" > "plain/$(basename "$f" .bz2)"; done'
    )
    unpacked = bench.time("lbzip2 -d to disk", to_disk, APRIL, "plain", keep=True)
    formulas = "GHI=SWDIFDS_RAD+SWDIRS_RAD;DHI=SWDIFDS_RAD;T=t-273.15;WS_10M=sqrt(u*u+v*v)"
    inputs = "-chname,2t,t,10u,u,10v,v -merge plain/*"
    cdo = f"cdo -s -P {THREADS} -b F32 -f nc4 -z zip_1 -expr,'{formulas}' {inputs} cdo.nc"
    peers = [
        bench.time("xarray", f"{PEER} convert plain xr.nc", "plain/*", "xr.nc"),
        bench.time("CDO", cdo, "plain/*", "cdo.nc"),
    ]
    faster = min(peers, key=lambda run: run.wall)
    bench.row(ours, Run(f"lbzip2, then {faster.name}", unpacked.wall + faster.wall), unpack)
    plain = bench.time("April, from .grb", task("--source plain"), "plain/*", "work", keep=True)
    bench.row(plain, *peers)
    bench.row(*writer_and_copy(bench, "From .grb", "work/months/COSMO_REA6_2018_Apr.nc"))
    for flags in ["--complevel 2", "--keep-bits 7", "--keep-bits 10", "--keep-bits 13"]:
        run = bench.time(flags, task(f"--source plain {flags}"), "plain/*", "work")
        run.name = f"From .grb with `{flags}`, {run.output_bytes / plain.output_bytes:.0%} the size"
        bench.row(run)
    shuffle_messages(bench.folder / "plain/T_2M.2D.201804.grb")
    command = task("--source plain", threads=16)
    bench.row(bench.time("From .grb, one file shuffled, 16 threads", command, "plain/*", "work"))
    bench.shell("rm -r plain")


def mesh(bench: Bench) -> None:
    make_icon(bench, "icon", WINDOWS[bench.folder.name])
    files, made = "icon/*/*", "work/months/ICON_DREAM_EU_2018_Apr.nc"
    command = task(f"{ICON} --source icon", threads=16)
    many = bench.time("ICON-DREAM-EU on 16 threads", command, files, "work")
    command = task(f"{ICON} --source icon")
    ours = bench.time("April of ICON-DREAM-EU", command, files, "work", keep=True)
    writer = writer_and_copy(bench, "ICON-DREAM-EU", made)

    bench.shell(f"{PEER} weigh-mesh icon/invariant/*_grid.nc {made} nearest.npy mesh.nc")
    bench.shell(f"cdo -s -seltimestep,1 -selname,T {made} cells.nc; rm -r work")
    bench.shell("cdo -s gennn,cells.nc mesh.nc weights.nc")
    # CDO is spared undoing the means, for which it has no operator.
    formulas = "GHI=diffuse+direct;DHI=diffuse;T=t-273.15;WS_10M=sqrt(u*u+v*v)"
    names = {"ASWDIFD_S": "diffuse", "ASWDIR_S": "direct", "T_2M": "t", "U_10M": "u", "V_10M": "v"}
    inputs = " ".join(f"-setname,{new} icon/{old}/*201804*" for old, new in names.items())
    remap = "-remap,cells.nc,weights.nc -setgrid,mesh.nc"
    cdo = f"cdo -s -P {THREADS} -b F32 -f nc4 -z zip_1 {remap} -expr,'{formulas}' -merge {inputs}"
    by_xarray = bench.time("xarray", f"{PEER} convert-mesh icon nearest.npy xr.nc", files, "xr.nc")
    bench.row(ours, by_xarray, bench.time("CDO", f"{cdo} cdo.nc", files, "cdo.nc"))
    bench.row(many)
    bench.row(*writer)


def overlap(bench: Bench) -> None:
    """A task against the longer of its download and its conversion, on a quarter of the grid."""
    window = QUARTERS[bench.folder.name]
    make_icon(bench, "quarter-icon", window)
    if not (bench.folder / "quarter/complete").exists():
        bench.shell(f"synth quarter --months 4 --window {window}; touch quarter/complete")
    with serving(bench.folder.resolve()) as url:
        for name, folder, flags in [("REA6", "quarter", ""), ("ICON", "quarter-icon", ICON)]:
            files = f"{folder}/*/*"
            largest = max(path.stat().st_size for path in bench.folder.glob(files))
            alone = bench.best("its conversion", task(f"{flags} --source {folder}"), files, "work")
            for factor in (0.5, 1, 4):
                source = f"{flags} --source {url}/{largest / alone.wall / factor:.0f}/{folder}"
                command = task(source).replace("task 1", "download")
                fetch = bench.time("its download", command, files, "work")
                work = f"{name} from a server, downloading for {factor} times the conversion"
                both = bench.best(work, task(source), files, "work")
                bench.row(both, max(alone, fetch, key=lambda run: run.wall))


def grow(bench: Bench) -> None:
    """Wind at hub height, and one more variable for a month that is there."""
    wind, rain = "archive/WS_100/*201804.nc4", "archive/TOT_PRECIP/*201804.grb.bz2"
    ours = bench.time("WS_100M", task("--source archive --variables WS_100M"), wind, "work")
    bench.row(ours, bench.time("xarray", f"{PEER} wind {wind} xr.nc", wind, "xr.nc"))

    bench.shell("rea6 task 2 --work-dir main")
    alone = bench.time("PRECIP", task("--source archive --variables PRECIP"), rain, "work")
    copy = bench.time("cp", f"cp --reflink=never {MONTH} c.nc; sync c.nc", MONTH, "c.nc")
    bench.shell(f"mkdir -p work/months; ln {MONTH} work/months")
    command = task("--source archive --variables +PRECIP")
    grown = bench.time("Adding PRECIP to a month", command, f"{rain} {MONTH}")
    bench.shell("rm -r work")
    bench.row(grown, Run("making it alone, and a copy", alone.wall + copy.wall))


def merge(bench: Bench) -> None:
    bench.shell("rea6 task 1 --work-dir main; rea6 task 2 --work-dir main")
    months, out = f"main/months/COSMO_REA6_2018_Jan.nc {MONTH}", "main/output"
    copy = f"mkdir {out}; cp --reflink=never {months} {out}; sync {out}/*"
    cdo = f"cdo -s -f nc4 -z zip_1 mergetime {months} m.nc"
    # Writing one record at a time into longer chunks would take ncrcat ten times as long.
    maps = "--cnk_plc g3d --cnk_map dmn --cnk_dmn time,1 --cnk_dmn y,824 --cnk_dmn x,848"
    nco = f"ncrcat -O -h --no_tmp_fl --cnk_csh {256 << 20} {maps} {months} m.nc"
    bench.row(
        bench.best("`merge`, two months", "rea6 merge --work-dir main", months, out),
        bench.best("`cp` and fsync", copy, months, out),
        bench.time("`ncrcat`", nco, months, "m.nc"),
        bench.time("`cdo mergetime`", cdo, months, "m.nc"),
    )


def archive(bench: Bench) -> None:
    """All 296 months, on 6 x 5 cells."""
    there, plan = "--work-dir all-years", make_all_years(bench)
    months = "all-years/months/*"
    command = f"rea6 merge {there} -o m.nc"
    bench.row(bench.time("`merge`, 296 small months", command, months, "m.nc"))
    # Without Slurm on the path, so that a controller's answer is not what gets timed.
    for name, command in [
        ("plan", plan),
        ("status", f"PATH='{ROOT}/target/release' rea6 status {there}"),
        ("info", f"rea6 info {months}"),
    ]:
        bench.row(bench.time(f"`{name}`, 296 months", command, months))
