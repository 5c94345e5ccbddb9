//! Months, hours and the names made from them.

mod typed;

use std::{fmt, str::FromStr};

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeDelta};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
pub(crate) use typed::{parse_instant, parse_period};

/// Why a year, month or time was refused.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("'{0}' is not a month; write 1 to 12 or Jan to Dec, as in `1 2 3`, `1-3` or `Jan-Mar`")]
    Month(String),
    #[error("'{0}' is not a year; write it as in `2018`, `2016,2018` or `1995-2019`")]
    Year(String),
    #[error("the range '{0}' runs backwards; write the earlier end first, or list two ranges")]
    Backwards(String),
    #[error("{0} is outside the archive; choose months from {FIRST_MONTH} to {LAST_MONTH}")]
    Outside(String),
    #[error(
        "'{0}' is not a time; write it year first, as in 2018, 2018-06, 2018-06-21 or 2018-06-21T12:00"
    )]
    Time(String),
    #[error(
        "'{0}' could be a day or a range; write a day as in 2018-06-08, and a range with --from and --to"
    )]
    MixedSeparators(String),
}

/// The archive's first month.
const FIRST_MONTH: Month = Month { year: 1995, number: 1 };
/// The archive's last month.
const LAST_MONTH: Month = Month { year: 2019, number: 8 };
/// The CF units of [`Hour`].
pub(crate) const TIME_UNITS: &str = "hours since 1995-01-01 00:00:00";
const EPOCH_UNIX_SECONDS: i64 = 788_918_400;

/// A whole hour of UTC, counted from 1995-01-01 00:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Hour(pub i32);

impl Hour {
    /// The hour of this UTC time, if it is a whole one.
    pub fn at(time: NaiveDateTime) -> Option<Self> {
        let seconds = time.and_utc().timestamp() - EPOCH_UNIX_SECONDS;
        i32::try_from(seconds / 3600).ok().filter(|_| seconds % 3600 == 0).map(Self)
    }

    /// Seconds since 1970.
    pub(crate) fn unix_seconds(self) -> i64 {
        EPOCH_UNIX_SECONDS + i64::from(self.0) * 3600
    }

    /// The UTC time.
    pub fn time(self) -> NaiveDateTime {
        DateTime::UNIX_EPOCH.naive_utc() + TimeDelta::seconds(self.unix_seconds())
    }

    /// The month whose file holds this hour: midnight on day 1 closes the month before.
    pub fn month(self) -> Month {
        let time = Self(self.0 - 1).time();
        Month { year: time.year(), number: time.month() }
    }
}

impl fmt::Display for Hour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.time().format("%Y-%m-%dT%H:%MZ").fmt(f)
    }
}

/// A month of the archive. It runs from 01:00 on day 1 to 00:00 on day 1 of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Month {
    year: i32,
    number: u32,
}

impl Month {
    /// The month with this number, from 1 to 12.
    pub fn new(year: i32, number: u32) -> Result<Self, Error> {
        let month = Self { year, number };
        if (1..=12).contains(&number) && (FIRST_MONTH..=LAST_MONTH).contains(&month) {
            Ok(month)
        } else {
            Err(Error::Outside(month.to_string()))
        }
    }

    /// The year.
    pub fn year(self) -> i32 {
        self.year
    }

    /// From 1 to 12.
    pub fn number(self) -> u32 {
        self.number
    }

    /// The month as the archive's file names spell it: `201801`.
    pub(crate) fn digits(self) -> String {
        format!("{}{:02}", self.year, self.number)
    }

    fn first_day(self) -> NaiveDate {
        NaiveDate::from_ymd_opt(self.year, self.number, 1).unwrap_or_default()
    }

    fn following(self) -> Self {
        Self { year: self.year + i32::from(self.number == 12), number: self.number % 12 + 1 }
    }

    /// 01:00 on day 1.
    pub fn first_hour(self) -> Hour {
        Hour((self.first_day() - FIRST_MONTH.first_day()).num_days() as i32 * 24 + 1)
    }

    /// How many hours the month has.
    pub fn hour_count(self) -> usize {
        usize::from(self.first_day().num_days_in_month()) * 24
    }

    /// Every hour, in order.
    pub fn hours(self) -> impl Iterator<Item = Hour> {
        (self.first_hour().0..).take(self.hour_count()).map(Hour)
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:02}", self.year, self.number)
    }
}

impl From<Month> for String {
    fn from(month: Month) -> Self {
        month.to_string()
    }
}

impl TryFrom<String> for Month {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let day = NaiveDate::from_str(&format!("{text}-01")).map_err(|_| Error::Month(text))?;
        Self::new(day.year(), day.month())
    }
}

/// The months that `--year` and `--months` name, in order. No months means all that exist.
pub fn select_months(years: &[String], months: &[String]) -> Result<Vec<Month>, Error> {
    let years = parse_list(years, |word| match word.parse() {
        Ok(year @ 1000..=9999) => Ok(year),
        _ => Err(Error::Year(word.into())),
    })?;
    let numbers = parse_list(months, |word| {
        let by_name = word.parse::<chrono::Month>().map(|month| month.number_from_month());
        let number = word.parse().ok().or(by_name.ok());
        number.filter(|number| (1..=12).contains(number)).ok_or_else(|| Error::Month(word.into()))
    })?;
    let mut selected = Vec::new();
    for year in years.into_iter().map(|year| year as i32) {
        if numbers.is_empty() {
            Month::new(year, 1).map_err(|_| Error::Outside(year.to_string()))?;
            selected.extend((1..=12).filter_map(|number| Month::new(year, number).ok()));
        }
        for &number in &numbers {
            selected.push(Month::new(year, number)?);
        }
    }
    if selected.is_empty() { Err(Error::Year(String::new())) } else { Ok(selected) }
}

/// The items of a list that was typed with commas, semicolons or spaces.
pub(crate) fn list_items(words: &[String]) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| c == ',' || c == ';' || c.is_whitespace();
    words.iter().flat_map(move |word| word.split(is_separator)).filter(|item| !item.is_empty())
}

fn parse_list(
    words: &[String],
    parse: impl Fn(&str) -> Result<u32, Error>,
) -> Result<Vec<u32>, Error> {
    let mut numbers = Vec::new();
    for item in list_items(words) {
        let (first, last) = item.split_once(['-', '–']).unwrap_or((item, item));
        let range = parse(first)?..=parse(last)?;
        if range.is_empty() {
            return Err(Error::Backwards(item.into()));
        }
        numbers.extend(range);
    }
    Ok(numbers.into_iter().sorted().dedup().collect())
}

/// The first and last of each unbroken run.
pub(crate) fn runs<T: Copy>(
    items: impl IntoIterator<Item = T>,
    follows: impl Fn(T, T) -> bool,
) -> Vec<(T, T)> {
    let singles = items.into_iter().map(|item| (item, item));
    singles.coalesce(|a, b| if follows(a.1, b.0) { Ok((a.0, b.1)) } else { Err((a, b)) }).collect()
}

/// Writes a run as `first`, or as `first`, `dash`, `last`.
pub(crate) fn span<T: fmt::Display + PartialEq>((first, last): &(T, T), dash: &str) -> String {
    if first == last { first.to_string() } else { format!("{first}{dash}{last}") }
}

/// The unbroken runs among these hours.
pub(crate) fn hour_runs(hours: impl IntoIterator<Item = Hour>) -> Vec<(Hour, Hour)> {
    runs(hours, |a, b| b.0 == a.0 + 1)
}

/// Names runs of hours for a message, shortening a long list.
pub(crate) fn describe_runs(runs: &[(Hour, Hour)]) -> String {
    const SHOWN: usize = 12;
    let named = runs.iter().take(SHOWN).map(|run| span(run, " to ")).join(", ");
    if runs.len() > SHOWN {
        format!("{named} and {} more spans", runs.len() - SHOWN)
    } else {
        named
    }
}

/// Names these hours for a message.
pub(crate) fn describe_hours(hours: impl IntoIterator<Item = Hour>) -> String {
    describe_runs(&hour_runs(hours))
}

/// Names these months for a message.
pub(crate) fn describe_months(months: impl IntoIterator<Item = Month>) -> String {
    runs(months, |a, b| a.following() == b).iter().map(|run| span(run, " to ")).join(", ")
}

/// The name of the file that holds these months of one year.
pub(crate) fn file_name(months: &[Month]) -> String {
    let year = months.first().map_or(0, |month| month.year);
    if months.len() == 12 {
        return format!("COSMO_REA6_{year}.nc");
    }
    let name = |month: Month| month.first_day().format("%b").to_string();
    let runs = runs(months.iter().copied(), |a, b| a.following() == b);
    let spans = runs.iter().map(|&(first, last)| span(&(name(first), name(last)), "-")).join("_");
    format!("COSMO_REA6_{year}_{spans}.nc")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(years: &str, months: &str) -> Result<Vec<Month>, Error> {
        select_months(&[years.into()], &[months.into()])
    }

    #[test]
    fn files_are_named_after_their_months() {
        for (months, name) in [
            ("", "COSMO_REA6_2018.nc"),
            ("JANUARY", "COSMO_REA6_2018_Jan.nc"),
            ("3 01,2", "COSMO_REA6_2018_Jan-Mar.nc"),
            ("7,jan-MAR,2", "COSMO_REA6_2018_Jan-Mar_Jul.nc"),
        ] {
            assert_eq!(file_name(&select("2018", months).unwrap()), name);
        }
    }

    #[test]
    fn the_archive_has_296_months_without_a_seam() {
        let months = select("1995-2019", "").unwrap();
        assert_eq!(months.len(), 296);
        let hours: Vec<_> = months.iter().flat_map(|month| month.hours()).collect();
        assert_eq!(describe_hours(hours), "1995-01-01T01:00Z to 2019-09-01T00:00Z");
        assert!(months.iter().all(|&month| month.hours().all(|hour| hour.month() == month)));
    }

    #[test]
    fn bad_selections_are_refused() {
        for (years, months) in
            [("2019", "9"), ("1994", ""), ("18", ""), ("2018", "13"), ("2018", "3-1")]
        {
            assert!(select(years, months).is_err(), "{years} {months}");
        }
    }
}
