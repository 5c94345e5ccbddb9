"""The source keeps to the layers in docs/architecture.md."""

import re

from conftest import ROOT

HALVES = ("making", "using")


def rows():
    """Each module's row in the table, from the top."""
    table = (ROOT / "docs/architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    cells = [line.split("|")[1] for line in table.splitlines() if line.startswith("| `")]
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(.*?)`", cell)}


def sources():
    """Each file's module and its code, without tests and comments."""
    for path in sorted((ROOT / "src").rglob("*.rs")):
        parts = path.relative_to(ROOT / "src").with_suffix("").parts
        if parts[-1] not in [*HALVES, "lib", "main", "testing", "tests", "made_up"]:
            code = re.split(r"#\[cfg\(test\)\]\nmod tests \{", path.read_text())[0]
            yield (
                "::".join(parts[: 1 + (parts[0] in HALVES)]),
                path,
                re.sub(r"(?m)^ *//.*", "", code),
            )


def paths_in(tree):
    """`a::{b, c::d}` as `a::b` and `a::c::d`."""
    tree = re.sub(r"\s", "", tree)
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        spread = ",".join(group[1] + item for item in group[2].split(",") if item)
        tree = tree[: group.start()] + spread + tree[group.end() :]
    return tree.split(",")


def imports(module, path, code):
    trees = re.findall(r"use crate::(.*?);", code, re.S) + re.findall(
        r"crate::(\w[\w:]*\w)(?!::)\b", code
    )
    found = [item for tree in trees for item in paths_in(tree)]
    if path.parent.name in HALVES:
        found += [f"{path.parent.name}::{name}" for name in re.findall(r"super::\{?(\w+)", code)]
    names = {"::".join(item.split("::")[: 1 + item.startswith(HALVES)]) for item in found}
    return names - {module, *HALVES}


def test_each_module_uses_only_rows_below_its_own():
    row = rows()
    assert {module for module, *_ in sources()} == set(row)
    edges = {
        (module, used) for module, path, code in sources() for used in imports(module, path, code)
    }
    assert ("making::run", "making::fetch") in edges and len(edges) > 100
    assert not {(module, used) for module, used in edges if row[used] <= row[module]}
    assert not {
        edge for edge in edges if edge[0].startswith("using") and edge[1].startswith("making")
    }


def test_each_matter_stays_in_its_module():
    only_in = {
        r"\bclap\b|print(ln)?!|\bstderr\(\)|\bstdout\(\)|ProgressBar": {"cli"},
        r"REA6\b|COSMO-|ICON.DREAM": {"dataset", "cli"},
        r"use netcdf|\bnetcdf::(open|create|File|types)|hdf5_metno": {"store"},
        r"eccodes_sys": {"making::grib"},
    }
    for module, path, code in sources():
        for pattern, allowed in only_in.items():
            assert module in allowed or not re.search(pattern, code), (path, pattern)
