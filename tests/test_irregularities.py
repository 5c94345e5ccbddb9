"""The forms that real months have, and the faults that must be refused."""

import bz2
import json
import random
import resource

import gribs
import numpy as np
import pytest
from judges import eccodes_values, load
from numpy.testing import assert_allclose, assert_array_equal

HALF_A_CELL_EAST = (-2063, 7210, -1842, 7485)
HALF_A_CELL_NORTH = (-2035, 7182, -1815, 7458)


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


def temperature(rea6, source, messages, *flags):
    gribs.write(source, "T_2M", messages)
    return load(rea6.make(source, "--variables", "T", *flags))


def assert_usual(dataset):
    assert_allclose(dataset["T"], gribs.values("T_2M") - 273.15, atol=1e-3)
    assert_allclose(
        [dataset.latitude[2, 3], dataset.longitude[2, 3]], [48.24774, 29.06582], atol=1e-5
    )


def inputs_of(dataset):
    return json.loads(dataset.rea6_inputs)[0]["inputs"]


FORMS = {
    "wind_flag_changes": lambda h: {"flags": 8 * (h % 2)},
    "increments_missing_zero_or_given": lambda h: {"increment": [0xFFFF, 0, 55][h % 3]},
    "last_point_rounds_both_ways": lambda h: {"corners": (-2063, 7182, -1842 - h % 2, 7458)},
    "product_section_lengths": lambda h: {"product_length": [28, 52, 54][h % 3]},
    "vertical_parameters": lambda h: {"vertical": 45 * (h % 2)},
    "indicator_13": lambda h: {"indicator": 13},
    "indicator_1": lambda h: {"indicator": 1},
    "forecast_steps": lambda h: {"p1": h % 6 + 1, "indicator": 13 * (h % 2)},
    "level_type_1": lambda h: {"level_type": 1, "level": 2 * (h % 2)},
    "wmo_tables": lambda h: {"table": h % 3 + 1},
}


@pytest.mark.parametrize("form", FORMS)
def test_header_form(rea6, source, form):
    assert_usual(temperature(rea6, source, gribs.month("T_2M", FORMS[form])))


def test_filler_is_skipped(rea6, source):
    messages = [bytes(h % 9) + b"GR" * (h % 2) + m for h, m in enumerate(gribs.month("T_2M"))]
    assert_usual(temperature(rea6, source, [*messages, bytes(120)]))


def test_messages_out_of_order(rea6, source):
    assert_usual(temperature(rea6, source, random.Random(1).sample(gribs.month("T_2M"), 672)))


def test_several_bzip2_streams(rea6, source):
    gribs.write(source, "T_2M", []).write_bytes(b"".join(map(bz2.compress, gribs.month("T_2M"))))
    assert_usual(load(rea6.make(source, "--variables", "T")))


def test_north_row_first(rea6, source):
    form = {"scan": 0, "corners": (-1842, 7182, -2063, 7458)}
    flipped = gribs.values("T_2M")[:, ::-1]
    assert_usual(temperature(rea6, source, gribs.month("T_2M", lambda _: form, flipped)))


def test_constant_fields_bit_widths_and_bitmaps_equal_eccodes(rea6, source):
    fields = gribs.values("T_2M")
    fields[::5, 1:3, 2] = np.nan
    fields[::32] = 280.5

    def form(hour):
        return {"bits": hour % 32, "digits": hour % 3 - 1 if hour % 32 else 0}

    ours = temperature(rea6, source, gribs.month("T_2M", form, fields))
    judged = eccodes_values(next(source.glob("*/*")), gribs.SHAPE)
    assert_array_equal(ours["T"], (judged - 273.15).astype("float32"))
    assert_array_equal(np.isnan(ours["T"]), np.isnan(fields))


def test_the_year_2000(rea6, source):
    gribs.write(source, "T_2M", gribs.month("T_2M", times=gribs.hours(2000, 12)), "200012")
    ours = load(rea6.make(source, "--variables", "T", year=2000, months=12))
    assert ours.time.dt.year.values.tolist() == [2000] * 743 + [2001]


@pytest.mark.parametrize("variables", ["WS_10M", "WS_10M,T"])
def test_winds_half_a_cell_off_are_combined_and_recorded(rea6, source, variables):
    gribs.write(source, "T_2M", gribs.month("T_2M"))
    gribs.write(source, "U_10M", gribs.month("U_10M", lambda _: {"corners": HALF_A_CELL_EAST}))
    gribs.write(source, "V_10M", gribs.month("V_10M", lambda _: {"corners": HALF_A_CELL_NORTH}))
    ours = load(rea6.make(source, "--variables", variables))
    assert_allclose(ours.WS_10M, np.hypot(gribs.values("U_10M"), gribs.values("V_10M")), atol=1e-3)
    assert_allclose([ours.y[0], ours.x[0]], [-2.0625, 7.1825])
    assert inputs_of(ours)["U_10M"]["header_shift_cells"] == [0, 0.5]


@pytest.mark.parametrize(
    ("attribute", "corners"), [("U_10M", (-2063, 7237, -1842, 7513)), ("T_2M", HALF_A_CELL_EAST)]
)
def test_a_larger_offset_or_another_attributes_is_refused(rea6, source, attribute, corners):
    gribs.write(source, "SWDIFDS_RAD", gribs.month("SWDIFDS_RAD"))
    gribs.write(source, attribute, gribs.month(attribute, lambda _: {"corners": corners}))
    rea6.plan(source, "--variables", "DHI", attribute.removesuffix("_2M"))
    assert "different grids" in rea6.fails("task", 1)


def test_missing_hours_are_refused_by_name_or_filled(rea6, source):
    messages = gribs.month("T_2M")
    gribs.write(source, "T_2M", messages[:10] + messages[13:-1])
    rea6.plan(source, "--variables", "T")
    gaps = "2018-02-01T11:00Z to 2018-02-01T13:00Z, 2018-03-01T00:00Z"
    assert gaps in rea6.fails("task", 1) and rea6.files("months") == []
    ours = load(rea6.make(source, "--variables", "T", "--allow-gaps"))
    assert np.flatnonzero(ours["T"].isnull().any(["y", "x"])).tolist() == [10, 11, 12, 671]
    assert ours.missing_hours == gaps


def test_an_hour_twice_with_equal_values_is_kept_once(rea6, source):
    again = gribs.month("T_2M", lambda _: {"product_length": 52})
    ours = temperature(rea6, source, [again[9], *gribs.month("T_2M"), again[0]])
    assert_usual(ours)
    assert inputs_of(ours)["T_2M"]["repeated_hours"] == 2


def test_negative_irradiance_is_zero_before_summing_and_counted(rea6, source):
    direct = gribs.values("SWDIRS_RAD") + 1
    direct[:7, 0, 0] = -0.5
    gribs.write(source, "SWDIRS_RAD", gribs.month("SWDIRS_RAD", fields=direct))
    gribs.write(source, "SWDIFDS_RAD", gribs.month("SWDIFDS_RAD"))
    ours = load(rea6.make(source, "--variables", "GHI,DHI"))
    assert_array_equal(ours.GHI[:7, 0, 0], ours.DHI[:7, 0, 0])
    assert inputs_of(ours)["SWDIRS_RAD"]["negative_values_set_to_zero"] == 7


@pytest.mark.parametrize("attribute", ["SWDIRS_RAD", "SWDIFDS_RAD"])
def test_radiation_with_indicator_1_is_a_mean(rea6, source, attribute):
    for name in ["SWDIRS_RAD", "SWDIFDS_RAD"]:
        form = {"indicator": int(name == attribute)}
        gribs.write(source, name, gribs.month(name, lambda _, form=form: form))
    rea6.plan(source, "--variables", "GHI")
    assert "a mean" in (error := rea6.fails("task", 1)) and attribute in error


def packed(form=lambda _: {}, attribute="T_2M", **options):
    return bz2.compress(b"".join(gribs.month(attribute, form, **options)))


def one_odd(**form):
    return lambda: packed(lambda hour: form if hour == 600 else {})


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def plain():
    return b"".join(gribs.month("T_2M"))


def twice_and_different():
    return plain() + gribs.message("T_2M", gribs.hours()[3], np.full(gribs.SHAPE, 1.0), bits=0)


FAULTS = {
    "cut_off_bzip2": (lambda: packed()[:-900], "cut off"),
    "corrupt_bzip2": (lambda: flipped(packed(), 5000), "corrupt"),
    "wrong_last_checksum": (lambda: flipped(packed(), len(packed()) - 3), "checksum"),
    "cut_off_grib": (lambda: bz2.compress(plain()[:-20]), "cut off"),
    "corrupt_grib": (lambda: plain().replace(b"7777GRIB", b"7770GRIB", 1), "corrupt"),
    "lost_start_marker": (lambda: plain().replace(b"7777GRIB", b"7777GRIP", 1), "corrupt"),
    "empty": (bytes, "empty"),
    "html": (lambda: b"\n<html><h1>503</h1></html>", "HTML"),
    "text": (lambda: b"hello", "no GRIB"),
    "wrong_attribute": (lambda: packed(attribute="U_10M"), "wrong attribute"),
    "wrong_level": (one_odd(level_type=110), "wrong level"),
    "wrong_month": (lambda: packed(times=gribs.hours(2018, 3)), "wrong month"),
    "mean_13": (one_odd(indicator=13, p2=1), "mean"),
    "mean_3": (one_odd(indicator=3, p2=1), "mean"),
    "unrotated": (one_odd(grid_type=0), "rotated"),
    "grid_changes": (one_odd(pole=(-32500, 10000)), "grid"),
    "hour_twice": (twice_and_different, "twice"),
    "absurd_grid": (one_odd(shape=(65000, 65000)), "limit"),
    "bomb_of_zeros": (lambda: bz2.compress(bytes(45_000_000)) * 20_000, "not GRIB"),
    "bomb_of_messages": (lambda: bz2.compress(plain()) * 200, "too many"),
}


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_and_leaves_no_output(rea6, source, fault):
    make, words = FAULTS[fault]
    path = gribs.write(source, "T_2M", [])
    path.write_bytes(make())
    rea6.plan(source, "--variables", "T", "--allow-gaps", "--keep-grib")
    error = rea6.fails("task", 1, "--threads", 16, preexec_fn=limit_memory).split("error:")[1]
    assert path.name in error and words in error.split(path.name)[1]
    assert rea6.files("months") == rea6.files("decompress") == []


def test_damaged_huffman_tables_never_show_a_panic(rea6, source):
    path, sound = gribs.write(source, "T_2M", []), packed()
    rea6.plan(source, "--variables", "T")
    errors = []
    for at in range(300, 1100, 10):
        path.write_bytes(flipped(sound, at))
        errors.append(rea6.fails("task", 1))
    assert any("invalid Huffman table" in error for error in errors)
