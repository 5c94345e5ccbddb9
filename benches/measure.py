"""Runs shell commands, and keeps their times and the ratios between them."""

import os
import re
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
    cpu: float = 0
    peak_mib: float = 0
    output_bytes: int = 0


def seconds(time: float) -> str:
    return f"{time:.2f}" if time < 10 else f"{time:.1f}"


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
    rows: list[list[str]] = field(default_factory=list)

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
            # A child's peak memory starts from its parent's, so a small parent measures it.
            measured = ["/usr/bin/time", "-f", "%M", "-o", "peak.txt", "bash", "-ec", command]
            child = subprocess.Popen(measured, cwd=self.folder, stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - start
        if status != 0:
            sys.exit(f"{name} failed; see {self.folder / 'log.txt'}")
        size = size_of(self.folder / output) if output else 0
        if output and not keep:
            remove(self.folder / output)
        peak_kib = int((self.folder / "peak.txt").read_text())
        run = Run(name, wall, usage.ru_utime + usage.ru_stime, peak_kib / 1024, size)
        print(run, file=sys.stderr, flush=True)
        return run

    def best(self, name: str, command: str, reads: str, output: str) -> Run:
        """The best of three, for plain writes.

        On a virtual machine, memory that has lain unused is several times slower to write to. So
        each run replaces the output of the one before.
        """
        runs = [self.time(name, command, reads, output, keep=True) for _ in range(3)]
        remove(self.folder / output)
        return min(runs, key=lambda run: run.wall)

    def stages(self) -> dict[str, float]:
        """The processor seconds that the last command gave each stage under --timings."""
        last = (self.folder / "log.txt").read_text().rsplit("\n## ", 1)[1]
        rows = re.findall(r"(?m)^(\w.*?) +(\d+\.\d+) +[\d.]+ %", last)
        return {stage: float(seconds) for stage, seconds in rows}

    def row(self, ours: Run, *peers: Run) -> None:
        """A row for rea6 beside each of the peers, or alone."""
        own = [ours.name, seconds(ours.wall)]
        memory = f"{ours.peak_mib:.0f}" if ours.peak_mib else ""
        for peer in peers:
            ratio = f"{peer.wall / ours.wall:.2f}"
            self.rows.append([*own, peer.name, seconds(peer.wall), ratio, memory])
            own, memory = ["", ""], ""
        if not peers:
            self.rows.append([*own, "", "", "", memory])

    def table(self) -> str:
        head = ["Work", "rea6, s", "Peer", "Peer, s", "Ratio", "Memory, MiB"]
        rows = [head, ["---", "---:", "---", "---:", "---:", "---:"], *self.rows]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)
