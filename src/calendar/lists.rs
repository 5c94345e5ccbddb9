//! Lists of years, months and names, as people type them.

use itertools::Itertools;

use super::{Error, Month};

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
