"""Runs shell commands, and keeps their times and the ratios between them."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Run:
    name: str
    wall: float
    cpu: float
    peak_mib: float
    output_bytes: int


def size_of(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file())


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


@dataclass
class Bench:
    folder: Path
    runs: list[Run] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)

    def shell(self, command: str) -> None:
        """Prepares something, untimed."""
        subprocess.run(["bash", "-ec", command], cwd=self.folder, check=True, stdout=sys.stderr)

    def time(
        self, name: str, command: str, reads: str, output: str = "", keep: bool = False
    ) -> Run:
        """Times a command, with its inputs in the page cache and no writes pending."""
        self.shell(f"cat {reads} > /dev/null")
        if output:
            remove(self.folder / output)
        os.sync()
        with (self.folder / "log.txt").open("a") as log:
            print(f"\n## {name}", file=log, flush=True)
            start = time.perf_counter()
            child = subprocess.Popen(
                ["bash", "-ec", command], cwd=self.folder, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - start
        if status != 0:
            sys.exit(f"{name} failed; see {self.folder / 'log.txt'}")
        size = size_of(self.folder / output) if output else 0
        if output and not keep:
            remove(self.folder / output)
        run = Run(name, wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, size)
        print(run, file=sys.stderr, flush=True)
        self.runs.append(run)
        return run

    def at_most(self, work: str, value: float, limit: float, unit: str = "times") -> None:
        self.add_row(work, value, f"at most {limit}", value <= limit, unit)

    def at_least(self, work: str, value: float, limit: float) -> None:
        self.add_row(work, value, f"at least {limit}", value >= limit, "times as fast")

    def add_row(self, work: str, value: float, target: str, met: bool, unit: str) -> None:
        shown = f"{value:.0f}" if value >= 30 else f"{value:.2f}"
        self.rows.append(f"| {work} | {shown} {unit} | {target} | {'yes' if met else '**no**'} |")

    def tables(self) -> str:
        lines = ["| Work | Measured | Target | Met |", "|---|---|---|---|", *self.rows, ""]
        lines += ["| Run | Wall s | CPU s | Peak MiB | Output MB |", "|---|---:|---:|---:|---:|"]
        for run in self.runs:
            size = f"{run.output_bytes / 1e6:.0f}" if run.output_bytes >= 1e6 else ""
            lines.append(
                f"| {run.name} | {run.wall:.2f} | {run.cpu:.1f} | {run.peak_mib:.0f} | {size} |"
            )
        return "\n".join(lines)
