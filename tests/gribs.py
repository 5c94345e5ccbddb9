"""A GRIB 1 writer for the archive's odd forms, apart from both rea6 and its generator."""

import bz2
import math
from datetime import datetime, timedelta

import numpy as np

# Table, parameter, level type, level, and the range of made-up values.
FIELDS = {
    "SWDIFDS_RAD": (201, 23, 1, 0, 0, 300),
    "SWDIRS_RAD": (201, 22, 1, 0, 0, 700),
    "T_2M": (2, 11, 105, 2, 270, 290),
    "U_10M": (2, 33, 105, 10, -9, 9),
    "V_10M": (2, 34, 105, 10, -9, 9),
    "TOT_PRECIP": (2, 61, 1, 0, 0, 5),
    "SNOW_GSP": (2, 79, 1, 0, 0, 2),
    "SNOW_CON": (2, 78, 1, 0, 0, 1),
    "H_SNOW": (2, 66, 1, 0, 0, 1),
    "VMAX_10M": (201, 187, 105, 10, 0, 30),
    "ATHD_S": (201, 25, 1, 0, 200, 400),
}
SHAPE = (5, 6)
# Thousandths of a degree: first latitude and longitude, then last.
CORNERS = (-2063, 7182, -1842, 7458)


def signed(number, octets):
    return (abs(number) | (number < 0) << (8 * octets - 1)).to_bytes(octets, "big")


def section(body):
    body += b"\0" * (len(body) % 2 == 0)
    return signed(len(body) + 3, 3) + body


def ibm_floor(value):
    if value == 0:
        return bytes(4), 0.0
    exponent = math.floor(math.log(abs(value) * 1.00001, 16)) + 1
    fraction = math.floor(value / 16.0 ** (exponent - 6))
    first = (fraction < 0) << 7 | exponent + 64
    return bytes([first]) + abs(fraction).to_bytes(3, "big"), fraction * 16.0 ** (exponent - 6)


def data_section(values, bits, digits):
    values = values * 10.0**digits
    reference, base = ibm_floor(values.min())
    exponent = math.ceil(math.log2((values.max() - base) / (2**bits - 1))) if bits else 0
    codes = np.rint((values - base) / 2.0**exponent).astype(np.uint64)
    packed = np.packbits(
        (codes[:, None] >> np.arange(bits, dtype=np.uint64)[::-1] & 1).astype(bool)
    )
    unused = (len(packed) + (len(packed) + 1) % 2) * 8 - bits * len(codes)
    return section(
        bytes([unused]) + signed(exponent, 2) + reference + bytes([bits]) + packed.tobytes()
    )


def message(attribute, time, values, **form):
    """Any keyword below overrides the archive's usual form."""
    table, parameter, level_type, level = FIELDS[attribute][:4]
    f = {
        "table": table, "parameter": parameter, "level_type": level_type, "level": level,
        "p1": 0, "p2": 0, "indicator": 0, "product_length": 28, "vertical": 0, "flags": 0,
        "increment": 0xFFFF, "corners": CORNERS, "scan": 0x40, "bits": 16, "digits": 0,
        "shape": values.shape, "pole": (-39250, 18000), "grid_type": 10,
    }  # fmt: skip
    assert form.keys() <= f.keys()
    f |= form
    time -= timedelta(hours=f["p1"])
    present = ~np.isnan(values.ravel())
    century, year = divmod(time.year - 1, 100)
    product = bytes([f["table"], 78, 132, 255, 0x80 if present.all() else 0xC0, f["parameter"]])
    product += bytes([f["level_type"]]) + signed(f["level"], 2)
    product += bytes([year + 1, time.month, time.day, time.hour, 0, 1, f["p1"], f["p2"]])
    product += bytes([f["indicator"], 0, 0, 0, century + 1, 255]) + signed(f["digits"], 2)
    corners = [signed(corner, 3) for corner in f["corners"]]
    grid = bytes([f["vertical"], 43 if f["vertical"] else 255, f["grid_type"]])
    grid += f["shape"][1].to_bytes(2, "big") + f["shape"][0].to_bytes(2, "big")
    grid += b"".join([*corners[:2], bytes([f["flags"]]), *corners[2:]])
    grid += f["increment"].to_bytes(2, "big") * 2 + bytes([f["scan"], 0, 0, 0, 0])
    grid += b"".join(signed(angle, 3) for angle in f["pole"]) + bytes(4 + 4 * f["vertical"])
    body = section(product.ljust(f["product_length"] - 3, b"\0")) + section(grid)
    if not present.all():
        mask = np.packbits(present).tobytes()
        body += section(bytes([(len(mask) + len(mask) % 2) * 8 - present.size, 0, 0]) + mask)
    body += data_section(values.ravel()[present], f["bits"], f["digits"])
    return b"GRIB" + signed(len(body) + 12, 3) + b"\1" + body + b"7777"


def hours(year=2018, month=2):
    start, end = datetime(year, month, 1), datetime(year + month // 12, month % 12 + 1, 1)
    return [start + timedelta(hours=h + 1) for h in range((end - start).days * 24)]


def values(attribute, count=672, shape=SHAPE):
    rng = np.random.default_rng(FIELDS[attribute][1])
    return rng.uniform(*FIELDS[attribute][4:], (count, *shape))


def month(attribute, form=lambda hour: {}, fields=None, times=None):
    """The messages of a month, February 2018 unless `times` says otherwise."""
    times = times or hours()
    fields = values(attribute, len(times)) if fields is None else fields
    return [message(attribute, time, fields[i], **form(i)) for i, time in enumerate(times)]


def write(folder, attribute, messages, digits="201802", packed=True):
    path = folder / attribute / f"{attribute}.2D.{digits}.grb{'.bz2' if packed else ''}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bz2.compress(b"".join(messages)) if packed else b"".join(messages))
    return path
