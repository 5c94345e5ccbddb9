//! Days, months and years. A stamp ends its hour, and a period is labelled by its start.

use chrono::{Datelike, Days, Months, NaiveDate};
use serde::{Deserialize, Serialize};

use super::{Hour, Zone, span};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Every {
    Hour,
    Day,
    Month,
    Year,
    All,
}

/// The hours whose stamps are after `start`, up to and including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: Hour,
    pub(crate) end: Hour,
}

impl Span {
    /// The hour that a stamp ends.
    pub(crate) fn before(stamp: Hour) -> Self {
        Self { start: Hour(stamp.0 - 1), end: stamp }
    }

    pub(crate) fn hours(self) -> u32 {
        self.end.0.abs_diff(self.start.0)
    }
}

/// How time is cut into periods.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spacing {
    pub(crate) every: Every,
    /// Whether the same day or month of all years is one period.
    pub(crate) is_climatology: bool,
    pub(crate) zone: Zone,
}

impl Spacing {
    pub(crate) fn plain(every: Every, zone: Zone) -> Self {
        Self { every, is_climatology: false, zone }
    }

    /// The period that holds the hour which starts at this time. `All` has no edges of its own,
    /// and gives that hour.
    pub(crate) fn span_at(self, start: Hour) -> Span {
        let day = self.zone.date(start);
        let first_of = |month| NaiveDate::from_ymd_opt(day.year(), month, 1).unwrap_or(day);
        let (first, next) = match self.every {
            Every::Hour | Every::All => return Span::before(Hour(start.0 + 1)),
            Every::Day => (day, day + Days::new(1)),
            Every::Month => (first_of(day.month()), first_of(day.month()) + Months::new(1)),
            Every::Year => (first_of(1), first_of(1) + Months::new(12)),
        };
        Span { start: self.zone.start_of(first), end: self.zone.start_of(next) }
    }

    /// The whole periods that a span touches.
    pub(crate) fn cover(self, span: Span) -> impl Iterator<Item = Span> {
        let next = move |last: &Span| (last.end < span.end).then(|| self.span_at(last.end));
        std::iter::successors(Some(self.span_at(span.start)), next)
    }
}

/// A time axis: hourly stamps, or the starts of periods.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline {
    pub(crate) stamps: Vec<Hour>,
    pub(crate) spacing: Option<Spacing>,
    /// One for each stamp, if there is a spacing. In a climatology it runs over all the years.
    pub(crate) bounds: Vec<Span>,
}

impl Timeline {
    pub(crate) fn hourly(stamps: &[Hour]) -> Self {
        Self { stamps: stamps.to_vec(), ..Self::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.stamps.len()
    }

    /// From the first step's label to the last one's.
    pub(crate) fn whole_label(&self) -> String {
        span(&(self.label(0), self.label(self.len() - 1)), " to ")
    }

    /// A step as a title or a band would name it.
    pub(crate) fn label(&self, step: usize) -> String {
        let Some(Spacing { every, is_climatology, zone }) = self.spacing else {
            return self.stamps[step].time().format("%Y-%m-%d %H:%M UTC").to_string();
        };
        let start = zone.local(self.stamps[step]);
        let last_day = zone.date(Hour(self.bounds[step].end.0 - 1));
        let years = || span(&(zone.date(self.bounds[step].start).year(), last_day.year()), " to ");
        match every {
            Every::Day if is_climatology => format!("{}, {}", start.format("%-d %B"), years()),
            _ if is_climatology => format!("{}, {}", start.format("%B"), years()),
            Every::Hour => start.format("the hour from %Y-%m-%d %H:%M %Z").to_string(),
            Every::Day => start.format("%Y-%m-%d").to_string(),
            Every::Month => start.format("%Y-%m").to_string(),
            Every::Year => start.format("%Y").to_string(),
            Every::All => span(&(start.date_naive(), last_day), " to "),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_tile_time_in_any_zone() {
        let mut rng = fastrand::Rng::with_seed(15);
        for name in ["UTC", "europe/amsterdam", "Asia/Beirut", "Atlantic/Azores", "UTC+3", "-01:00"]
        {
            for (every, lengths) in
                [(Every::Day, 23..=25), (Every::Month, 671..=745), (Every::Year, 8759..=8785)]
            {
                let spacing = Spacing::plain(every, name.parse().unwrap());
                let start = Hour(rng.i32(0..200_000));
                let spans: Vec<_> =
                    spacing.cover(Span { start, end: Hour(start.0 + 20_000) }).collect();
                assert!(spans[0].start <= start && start < spans[0].end);
                for pair in spans.windows(2) {
                    assert!(pair[0].end == pair[1].start && lengths.contains(&pair[0].hours()));
                    assert_eq!(spacing.span_at(Hour(pair[0].end.0 - 1)), pair[0]);
                }
            }
        }
        assert!("Asia/Tehran".parse::<Zone>().is_err());
    }
}
