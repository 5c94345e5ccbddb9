//! The sites file, as people and spreadsheets save it.

use std::{borrow::Cow, path::Path, str::FromStr};

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use encoding_rs::WINDOWS_1252;
use itertools::Itertools;
use regex::Regex;

use crate::{
    grid::{Point, wrap_typed_longitude},
    progress::Reporter,
    using::features::{Hints, Ids, MAX_FEATURES, MAX_FILE_BYTES, decode, id_column, simplify},
};

/// How far down the header may be.
const MAX_TITLE_LINES: usize = 1000;
const UNCLOSED_QUOTE: &str =
    "a quote is not closed, and takes in the lines below; close it or remove it";
/// Each in order of preference.
const LATITUDE_NAMES: [&str; 2] = ["latitude", "lat"];
const LONGITUDE_NAMES: [&str; 4] = ["longitude", "lon", "lng", "long"];
const ELEVATION_NAMES: [&str; 4] = ["elevation", "elev", "altitude", "alt"];

const OTHER_UNITS: [&str; 9] = ["s", "south", "w", "west", "rad", "radians", "ft", "feet", "km"];

#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub(crate) id: String,
    pub(super) place: Point,
    pub(super) elevation: Option<f64>,
}

fn number(text: &str) -> Option<f64> {
    text.trim()
        .replace(',', ".")
        .replace('−', "-")
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

/// Degrees, perhaps with a degree sign and one of two compass letters.
fn degrees(text: &str, [positive, negative]: [char; 2], most: f64) -> Result<f64> {
    let upper = text.trim().to_uppercase();
    let bare =
        upper.strip_suffix([positive, negative]).unwrap_or(&upper).trim_end_matches(['°', ' ']);
    let sign = if upper.ends_with(negative) { -1.0 } else { 1.0 };
    let value = number(bare).filter(|&value| value.abs() <= most && (sign > 0.0 || value >= 0.0));
    value.map(|value| sign * value).with_context(|| {
        format!("{text:?} is not a number of degrees up to {most}; write it as in 52.10")
    })
}

fn point(lat: &str, lon: &str) -> Result<Point> {
    let lat = degrees(lat, ['N', 'S'], 90.0).context("latitude")?;
    Ok(Point {
        lat,
        lon: wrap_typed_longitude(degrees(lon, ['E', 'W'], 360.0).context("longitude")?),
    })
}

/// `--at LAT,LON`.
impl FromStr for Site {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (lat, lon) = text
            .split(',')
            .collect_tuple()
            .ok_or("write latitude,longitude with decimal points, as in 52.10,5.18")?;
        let place = point(lat, lon).map_err(|error| format!("{error:#}"))?;
        let (north, east) =
            (if place.lat < 0.0 { 'S' } else { 'N' }, if place.lon < 0.0 { 'W' } else { 'E' });
        Ok(Self {
            id: format!("{}{north}_{}{east}", place.lat.abs(), place.lon.abs()),
            place,
            elevation: None,
        })
    }
}

struct Columns {
    count: usize,
    names: Vec<String>,
    lat: usize,
    lon: usize,
    elevation: Option<usize>,
}

impl Columns {
    /// `None` if this row is not the header.
    fn find(row: &StringRecord) -> Result<Option<Self>> {
        let names = row.iter().map(simplify).collect_vec();
        let among = |known: &[&str]| {
            names.iter().positions(|name| known.contains(&name.as_str())).collect_vec()
        };
        let (&[lat, ref other_lat @ ..], &[lon, ref other_lon @ ..]) =
            (&among(&LATITUDE_NAMES)[..], &among(&LONGITUDE_NAMES)[..])
        else {
            return Ok(None);
        };
        ensure!(
            other_lat.is_empty() && other_lon.is_empty(),
            "the header has two columns of latitude or longitude; keep one of each"
        );
        let first = |known: &[&str]| {
            known.iter().find_map(|known| names.iter().position(|name| name == known))
        };
        let elevation = first(&ELEVATION_NAMES);
        for cell in [lat, lon].into_iter().chain(elevation).map(|column| &row[column]) {
            let lower = cell.to_lowercase();
            let turns =
                lower.split(|c: char| !c.is_alphabetic()).any(|word| OTHER_UNITS.contains(&word));
            ensure!(
                !turns,
                "the column {cell:?} is not in degrees north, degrees east or metres; convert it, and rename it"
            );
        }
        Ok(Some(Self {
            count: row.len(),
            names: row.iter().map(String::from).collect(),
            lat,
            lon,
            elevation,
        }))
    }

    /// The number of digits in each would-be fraction, if the coordinates and the two cells after
    /// them could be two numbers with unquoted decimal commas, as in `52,10,5,18`.
    fn split_decimals(&self, row: &StringRecord) -> Option<[usize; 2]> {
        let cells = row.iter().skip(self.lat.min(self.lon)).take(4).collect_array()?;
        let [first, first_fraction, second, second_fraction] = cells;
        let is_whole = |cell: &str| cell.parse::<i16>().is_ok_and(|number| number.abs() <= 360);
        let digits = |cell: &str| cell.parse::<u64>().ok().map(|_| cell.len());
        (is_whole(first) && is_whole(second))
            .then_some([digits(first_fraction)?, digits(second_fraction)?])
    }

    /// Whether this row may have unquoted decimal commas. A row with a cell for each column is
    /// taken as it stands if others have decimal points, or if the fractions would be unalike.
    fn is_ambiguous(&self, row: &StringRecord, others_have_points: bool) -> bool {
        let has_room = row.iter().skip(self.count).all(str::is_empty);
        self.split_decimals(row).filter(|_| has_room).is_some_and(|[first, second]| {
            row.len() < self.count || (!others_have_points && first.abs_diff(second) < 2)
        })
    }

    fn has_place(&self, row: &StringRecord) -> bool {
        row.get(self.lat).zip(row.get(self.lon)).is_some_and(|(lat, lon)| point(lat, lon).is_ok())
    }

    fn site(&self, row: &StringRecord, id: String) -> Result<Site> {
        ensure!(
            row.iter().skip(self.count).all(str::is_empty),
            "it has more cells than the header; quote any decimal commas, or separate with semicolons"
        );
        let cell = |column: usize| row.get(column).unwrap_or_default();
        let place = point(cell(self.lat), cell(self.lon))?;
        let elevation = self.elevation.map(cell).filter(|text| {
            !["", "na", "n/a", "nan", "null", "-"].contains(&text.to_lowercase().as_str())
        });
        let uses = |mark: char| cell(self.lat).contains(mark) || cell(self.lon).contains(mark);
        let parse = |text: &str| {
            // 1,234 beside a latitude of 52.1 is more likely a thousand than one.
            let grouped = [',', '.'].into_iter().any(|mark| {
                text.split_once(mark).is_some_and(|(_, rest)| rest.len() == 3) && !uses(mark)
            });
            number(text).filter(|metres| (-500.0..9000.0).contains(metres) && !grouped).with_context(|| {
                format!("the elevation {text:?} is not a plain number of metres; write it without units or thousands separators")
            })
        };
        Ok(Site { id, place, elevation: elevation.map(parse).transpose()? })
    }
}

/// Removes the spaces between a separator and a quote, which would make the quote plain text.
fn without_spaces_before_quotes(text: &str, delimiter: u8) -> Result<Cow<'_, str>> {
    // Each quoted cell is matched whole, so that nothing inside one is taken for a separator.
    let quoted_cell = Regex::new(&format!(r#"(?mR)(^|\x{delimiter:02x}) *("(?:[^"]|"")*")"#))?;
    Ok(if text.contains(" \"") { quoted_cell.replace_all(text, "$1$2") } else { text.into() })
}

/// Refuses a quote that is still open at the end, where the parser would close it in silence.
fn check_last_quote(text: &str, delimiter: u8) -> Result<()> {
    const END: &str = "end";
    let marked = format!("{text}\n{END}");
    let last = rows_of(&marked, delimiter).last().transpose()?.unwrap_or_default();
    ensure!(last.iter().eq([END]), "line {}: {UNCLOSED_QUOTE}", line_of(&last));
    Ok(())
}

fn line_of(row: &StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

/// The rows that are not empty.
fn rows_of(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    builder
        .from_reader(text.as_bytes())
        .into_records()
        .filter_ok(|row| !row.iter().all(str::is_empty))
}

fn parse(text: &str, hints: &Hints, reporter: &Reporter) -> Result<Vec<Site>> {
    let mut headers = Vec::new();
    for delimiter in *b",;\t|" {
        let start: String = text.split_inclusive('\n').take(MAX_TITLE_LINES).collect();
        let top = rows_of(&without_spaces_before_quotes(&start, delimiter)?, delimiter)
            .flatten()
            .collect_vec();
        for (index, row) in top.iter().enumerate() {
            let Some(columns) = Columns::find(row).transpose() else { continue };
            // A title can name the columns too, but no number comes under it.
            let below =
                columns.as_ref().ok().and_then(|columns| top.get(index + 1)?.get(columns.lat));
            headers.push((
                below.is_none_or(|cell| degrees(cell, ['N', 'S'], 360.0).is_err()),
                delimiter,
                index,
                columns,
            ));
        }
    }
    let Some((_, delimiter, index, columns)) = headers.into_iter().min_by_key(|header| header.0)
    else {
        check_last_quote(text, b',')?;
        bail!(
            "no header names the columns lat and lon; start with a row such as id,lat,lon, and save as CSV"
        );
    };
    let text = without_spaces_before_quotes(text, delimiter)?;
    check_last_quote(&text, delimiter)?;
    parse_rows(&columns?, &text, delimiter, index + 1, hints, reporter)
}

fn parse_rows(
    columns: &Columns,
    text: &str,
    delimiter: u8,
    first_row: usize,
    hints: &Hints,
    reporter: &Reporter,
) -> Result<Vec<Site>> {
    let rows = || rows_of(text, delimiter).skip(first_row);
    let has_points =
        rows().flatten().any(|row| row.get(columns.lat).is_some_and(|lat| lat.contains('.')));
    let mut sites = Vec::new();
    let mut ids = Ids::new("line");
    let cell = |row: &StringRecord, column: usize| row.get(column).unwrap_or_default().to_owned();
    let cells = |column| rows().flatten().map(move |row| cell(&row, column));
    let id_column = id_column(&columns.names, cells, hints, reporter)?;
    for row in rows() {
        let row = row?;
        let line = line_of(&row);
        // Two stray quotes close each other, and hide the sites between them.
        let long_cells = row.iter().filter(|cell| cell.contains(['\n', '\r']));
        let mut hidden = long_cells.flat_map(|lines| rows_of(lines, delimiter).flatten());
        ensure!(!hidden.any(|row| columns.has_place(&row)), "line {line}: {UNCLOSED_QUOTE}");
        ensure!(
            delimiter != b',' || !columns.is_ambiguous(&row, has_points),
            "line {line}: its coordinates look like decimal commas; write 52.10, or 52.0 for a whole degree"
        );
        let id = ids.add(
            &id_column.map_or((sites.len() + 1).to_string(), |column| cell(&row, column)),
            line,
        )?;
        ensure!(sites.len() < MAX_FEATURES, "it has over {MAX_FEATURES} sites; split it");
        sites.push(columns.site(&row, id).with_context(|| format!("line {line}"))?);
    }
    ensure!(!sites.is_empty(), "it has a header but no sites; add a row for each");
    Ok(sites)
}

pub(crate) fn read_sites(path: &Path, hints: &Hints, reporter: &Reporter) -> Result<Vec<Site>> {
    let read = || {
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(
            &mut std::io::Read::take(std::fs::File::open(path)?, MAX_FILE_BYTES + 1),
            &mut bytes,
        )?;
        ensure!(
            bytes.len() as u64 <= MAX_FILE_BYTES,
            "it is over {} MiB; keep only the id and the coordinates",
            MAX_FILE_BYTES >> 20
        );
        let (text, used) = decode(&bytes, hints.encoding)?;
        let sites = parse(&text, hints, reporter)?;
        let touched = sites.iter().find(|site| !site.id.is_ascii());
        if let Some(site) = touched.filter(|_| used == WINDOWS_1252 && hints.encoding.is_none()) {
            reporter.note(format_args!(
                "{} is not Unicode, and was read as Windows-1252; if the id {:?} looks wrong, set --encoding",
                path.display(),
                site.id
            ));
        }
        Ok(sites)
    };
    read().with_context(|| format!("cannot read the sites in {}", path.display()))
}
