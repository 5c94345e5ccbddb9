"""Rebuild the files in data/ from Natural Earth.

    npm pack world-atlas@2.0.2 && tar xzf world-atlas-2.0.2.tgz
    pip install numpy pycountry pyproj shapely
    python tools/make_geodata.py package

world-atlas is Natural Earth 4.1 (public domain) as TopoJSON.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pycountry
import pyproj
import shapely

DATA = Path(__file__).parent.parent / "data"
ROTATED = "+proj=ob_tran +o_proj=longlat +o_lat_p=39.25 +lon_0=18 +R=6371229"
ROTATE = pyproj.Transformer.from_crs("+proj=longlat +R=6371229", ROTATED, always_xy=True)
# The centres of the outermost cells, in rotated degrees.
DOMAIN = shapely.box(-28.4025, -23.4025, 18.1825, 21.8625)
SURROUNDINGS = shapely.box(-50, 15, 70, 80)
# West, south, east, north. Leaves out Macaronesia, Ceuta, Melilla, Jan Mayen and Rockall.
EUROPEAN_PART = {
    "ES": (-10, 35.97, 5, 45),
    "PT": (-10, 36, -6, 43),
    "NO": (3, 57, 32, 72),
    "GB": (-9, 49, 2, 61),
}
OTHER_NAMES = {
    "CZ": ["Czech Republic"],
    "GB": ["UK", "Great Britain"],
    "GR": ["EL"],
    "NL": ["The Netherlands"],
    "TR": ["Turkiye"],
}


def read_arcs(topology: dict[str, Any]) -> list[np.ndarray]:
    scale, shift = topology["transform"]["scale"], topology["transform"]["translate"]
    return [np.cumsum(arc, axis=0) * scale + shift for arc in topology["arcs"]]


def outline(geometry: dict[str, Any], arcs: list[np.ndarray]) -> Any:
    polygons = geometry["arcs"] if geometry["type"] == "MultiPolygon" else [geometry["arcs"]]
    parts = []
    for outer, *_holes in polygons:
        ring = np.vstack([arcs[i] if i >= 0 else arcs[~i][::-1] for i in outer])
        if np.abs(np.diff(ring[:, 0])).max() > 180:  # Russia crosses the date line
            ring[:, 0] = np.where(ring[:, 0] < 0, 180, ring[:, 0])
        if len(ring) >= 4:
            parts.append(shapely.make_valid(shapely.Polygon(ring)))
    return shapely.union_all(parts)


def country_entry(geometry: dict[str, Any], arcs: list[np.ndarray]) -> dict[str, Any] | None:
    name = geometry["properties"]["name"]
    iso = pycountry.countries.get(numeric=geometry.get("id", ""))
    if iso is not None:
        code = iso.alpha_2
        keys = ["alpha_3", "name", "common_name"]
        names = [getattr(iso, key) for key in keys if hasattr(iso, key)]
    elif name == "Kosovo":
        code, names = "XK", []
    else:
        return None
    keep = shapely.box(*EUROPEAN_PART[code]) if code in EUROPEAN_PART else SURROUNDINGS
    land = outline(geometry, arcs).intersection(keep).segmentize(0.1)
    rotated = shapely.transform(land, ROTATE.transform, interleaved=False)
    inside = shapely.make_valid(rotated).intersection(DOMAIN)
    if inside.is_empty:
        return None
    x, y = shapely.get_coordinates(inside.convex_hull).T
    lon, lat = ROTATE.transform(x, y, direction="INVERSE")
    names += [name, *OTHER_NAMES.get(code, [])]
    hull = np.column_stack([lat, lon]).round(4).tolist()
    return {"code": code, "names": list(dict.fromkeys(names)), "hull": hull}


def arc_indices(nested: Any) -> set[int]:
    if isinstance(nested, int):
        return {nested if nested >= 0 else ~nested}
    return {index for part in nested for index in arc_indices(part)}


def visible_lines(arcs: list[np.ndarray]) -> list[Any]:
    """Latitudes and longitudes in hundredths of a degree."""
    lines = []
    for arc in arcs:
        for piece in np.split(arc, np.flatnonzero(np.abs(np.diff(arc[:, 0])) > 180) + 1):
            if len(piece) < 2:
                continue
            visible = shapely.LineString(piece).intersection(SURROUNDINGS).simplify(0.012)
            for line in shapely.get_parts(visible):
                if line.length > (0.3 if line.is_closed else 0):
                    hundredths = (shapely.get_coordinates(line)[:, ::-1] * 100).round()
                    lines.append(hundredths.astype(int).tolist())
    return lines


def write_rows(name: str, rows: list[Any]) -> None:
    lines = [json.dumps(row, separators=(",", ":"), ensure_ascii=False) for row in rows]
    (DATA / name).write_text("[\n" + ",\n".join(lines) + "\n]\n")


def main(atlas: Path) -> None:
    topology = json.loads((atlas / "countries-10m.json").read_text())
    arcs = read_arcs(topology)
    entries = [country_entry(g, arcs) for g in topology["objects"]["countries"]["geometries"]]
    write_rows("countries.json", sorted(filter(None, entries), key=lambda entry: entry["code"]))

    land = json.loads((atlas / "land-10m.json").read_text())
    write_rows("coastlines.json", visible_lines(read_arcs(land)))
    users = Counter(
        index
        for geometry in topology["objects"]["countries"]["geometries"]
        for index in arc_indices(geometry["arcs"])
    )
    write_rows("borders.json", visible_lines([arcs[i] for i in sorted(users) if users[i] > 1]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
