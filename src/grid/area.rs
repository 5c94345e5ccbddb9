//! Boxes and countries, and the window of a grid that covers one.

use std::{fmt, str::FromStr, sync::LazyLock};

use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Grid, Point, Window, wrap_typed_longitude};

const BOX_ORDER: &str = "write north,west,south,east in degrees, as in 53.5,3.3,50.7,7.3";
/// Edges are curved on a rotated grid, so they are followed in steps of this many degrees.
const EDGE_STEP: f64 = 0.002;

/// Why an area was refused.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("'{0}' is not a box; {BOX_ORDER}")]
    Syntax(String),
    #[error("the box {0} is upside down: its north is below its south; {BOX_ORDER}")]
    UpsideDown(BoundingBox),
    #[error("the box {0} is mirrored: its west is east of its east; {BOX_ORDER}")]
    Mirrored(BoundingBox),
    #[error("{area} is outside the domain, which is {grid}; for a box, {BOX_ORDER}")]
    Outside { area: String, grid: Box<Grid> },
    #[error("'{name}' is not a country in the domain; the nearest name is {nearest}. The codes are {}", COUNTRIES.iter().map(|country| &country.code).join(" "))]
    Country { name: String, nearest: String },
}

#[derive(Deserialize)]
struct Country {
    code: String,
    names: Vec<String>,
    /// The corners of the convex hull, which are all that a window depends on.
    hull: Vec<Point>,
}

static COUNTRIES: LazyLock<Vec<Country>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../data/countries.json")).expect("embedded data is valid")
});

fn find_country(name: &str) -> Result<&'static Country, Error> {
    let wanted = name.trim().replace(['_', '-'], " ").to_lowercase();
    let spellings = COUNTRIES.iter().flat_map(|country| {
        country.names.iter().chain([&country.code]).map(move |spelling| (spelling, country))
    });
    let scored = spellings.map(|(spelling, country)| {
        (strsim::levenshtein(&spelling.to_lowercase(), &wanted), spelling, country)
    });
    match scored.min_by_key(|(edits, ..)| *edits) {
        Some((0, _, country)) => Ok(country),
        other => Err(Error::Country {
            name: name.into(),
            nearest: other.map(|(_, spelling, _)| spelling.clone()).unwrap_or_default(),
        }),
    }
}

/// A box of latitudes and longitudes, typed as `north,west,south,east`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoundingBox {
    north: f64,
    #[serde(deserialize_with = "stored_longitude")]
    west: f64,
    south: f64,
    #[serde(deserialize_with = "stored_longitude")]
    east: f64,
}

/// A box may end at 180 degrees east, which stays east.
fn tidy(lon: f64) -> f64 {
    if lon == 180.0 { lon } else { wrap_typed_longitude(lon) }
}

/// A stored box must equal the same box typed again, whatever rounding it was stored with.
fn stored_longitude<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    f64::deserialize(deserializer).map(tidy)
}

impl BoundingBox {
    fn contains(&self, place: Point) -> bool {
        (self.south..=self.north).contains(&place.lat)
            && (self.west..=self.east).contains(&place.lon)
    }

    fn outline(&self) -> Vec<Point> {
        let along = |from: f64, to: f64| {
            let steps = ((to - from) / EDGE_STEP).ceil().max(1.0);
            (0..=steps as usize).map(move |step| from + (to - from) * step as f64 / steps)
        };
        let parallels =
            [self.south, self.north].into_iter().cartesian_product(along(self.west, self.east));
        let meridians = along(self.south, self.north).cartesian_product([self.west, self.east]);
        parallels.chain(meridians).map(|(lat, lon)| Point { lat, lon }).collect()
    }
}

impl FromStr for BoundingBox {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let fields = text.split([',', '/', ';', ' ']).filter(|field| !field.is_empty());
        let numbers: Vec<f64> = fields.map(str::parse).try_collect().unwrap_or_default();
        let [
            north @ -90.0..=90.0,
            west @ -180.0..=360.0,
            south @ -90.0..=90.0,
            east @ -180.0..=360.0,
        ] = numbers[..]
        else {
            return Err(Error::Syntax(text.into()));
        };
        let [west, east] = [west, east].map(tidy);
        let parsed = Self { north, west, south, east };
        match (north < south, east < west) {
            (true, _) => Err(Error::UpsideDown(parsed)),
            (_, true) => Err(Error::Mirrored(parsed)),
            _ => Ok(parsed),
        }
    }
}

impl fmt::Display for BoundingBox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{},{}", self.north, self.west, self.south, self.east)
    }
}

/// The part of the world to keep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Area {
    /// A box.
    Bbox(BoundingBox),
    /// A country, by its two-letter ISO code.
    Country(String),
}

impl Area {
    /// The country with this ISO code or English name.
    pub fn country(name: &str) -> Result<Self, Error> {
        Ok(Self::Country(find_country(name)?.code.clone()))
    }

    /// The smallest window that holds the nearest cell of every point in the area, and a
    /// sentence for the user if part of the area is off the grid.
    pub(crate) fn window(&self, grid: &Grid) -> Result<(Window, Option<String>), Error> {
        let outline = match self {
            Self::Bbox(bbox) => bbox.outline(),
            Self::Country(code) => find_country(code)?.hull.clone(),
        };
        let mut cells: Vec<_> = outline.iter().filter_map(|&place| grid.nearest(place)).collect();
        let clipped = cells.len() < outline.len();
        if clipped {
            cells.extend(self.covered_rim(grid, &outline));
        }
        let extent = |indices: Vec<usize>| indices.into_iter().minmax().into_option();
        let (rows, columns) = cells.into_iter().unzip();
        let (Some(y), Some(x)) = (extent(rows), extent(columns)) else {
            return Err(Error::Outside { area: self.to_string(), grid: Box::new(*grid) });
        };
        let window = Window { y: y.0..y.1 + 1, x: x.0..x.1 + 1 };
        let kept = grid.cut(&window);
        let note = format!("{self} is partly outside the domain; kept {window}: {kept}");
        Ok((window, clipped.then_some(note)))
    }

    /// The cells on the grid's edge that lie in the area.
    fn covered_rim(&self, grid: &Grid, outline: &[Point]) -> Vec<(usize, usize)> {
        let Window { y, x } = grid.whole();
        let rows = [0, y.end - 1].into_iter().cartesian_product(x.clone());
        let rim = rows.chain(y.cartesian_product([0, x.end - 1]));
        match self {
            Self::Bbox(bbox) => rim.filter(|&(y, x)| bbox.contains(grid.centre(y, x))).collect(),
            Self::Country(_) => {
                let hull: Vec<_> = outline.iter().map(|&place| grid.rotate(place)).collect();
                let centre = |y, x| Point { lat: grid.y.at(y), lon: grid.x.at(x) };
                rim.filter(|&(y, x)| ring_contains(&hull, centre(y, x))).collect()
            }
        }
    }
}

fn ring_contains(ring: &[Point], point: Point) -> bool {
    let crosses = |(a, b): &(&Point, &Point)| {
        (a.lat > point.lat) != (b.lat > point.lat)
            && point.lon < a.lon + (point.lat - a.lat) / (b.lat - a.lat) * (b.lon - a.lon)
    };
    ring.iter().tuple_windows().filter(crosses).count() % 2 == 1
}

impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bbox(bbox) => write!(f, "the box {bbox}"),
            Self::Country(code) => write!(f, "the country {code}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::REA6;

    fn window_of(text: &str) -> Result<(Window, Option<String>), Error> {
        Area::Bbox(text.parse()?).window(&REA6)
    }

    #[test]
    fn the_dutch_box_gives_the_known_window() {
        let expected = Window { y: 435..492, x: 349..401 };
        assert_eq!(window_of("53.472,3.358,50.751,7.210").unwrap(), (expected, None));
    }

    #[test]
    fn a_box_around_the_domain_keeps_all_of_it() {
        let (window, note) = window_of("90,-180,-90,180").unwrap();
        assert_eq!(window, REA6.whole());
        assert!(note.unwrap().contains("partly outside"));
    }

    #[test]
    fn a_window_holds_every_point_of_its_box() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..40 {
            let (south, west) = (25.0 + 40.0 * rng.f64(), -10.0 + 45.0 * rng.f64());
            let (height, width) = (10.0 * rng.f64(), 20.0 * rng.f64());
            let text = format!("{},{west},{south},{}", south + height, west + width);
            let window = window_of(&text).ok().map(|(window, _)| window);
            for _ in 0..500 {
                let place =
                    Point { lat: south + height * rng.f64(), lon: west + width * rng.f64() };
                if let Some((y, x)) = REA6.nearest(place) {
                    let window = window.as_ref().unwrap();
                    assert!(window.y.contains(&y) && window.x.contains(&x), "{text}");
                }
            }
        }
    }

    #[test]
    fn every_country_has_a_window_without_its_far_islands() {
        for country in COUNTRIES.iter() {
            assert_eq!(Area::country(&country.code).unwrap().window(&REA6).unwrap().1, None);
        }
        for (name, most_rows) in [("netherlands", 60), ("PT", 120), ("spain", 190), ("FRA", 200)] {
            let (window, _) = Area::country(name).unwrap().window(&REA6).unwrap();
            assert!(window.y.len() <= most_rows, "{name}: {window}");
        }
    }
}
