//! Which periods a series has, and which statistic each variable gets.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use chrono::Datelike;
use itertools::Itertools;

use crate::{
    calendar::{Every, Hour, Spacing, Span, Timeline, Zone},
    catalog::{self, Timing, Variable},
    using::series::Selection,
};

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum Stat {
    Mean,
    Min,
    Max,
    Sum,
}

/// The spans that give one value: one or, in a climatology, one for each year.
pub(crate) type Period = Vec<Span>;

pub(crate) struct Rule {
    pub(super) spacing: Spacing,
    /// `None` is what suits each variable.
    stat: Option<Stat>,
    /// The edges of the first and last period, if they were chosen.
    start: Option<Hour>,
    end: Option<Hour>,
}

impl Rule {
    /// `from` and `to` are typed times. A day, month or year is taken in the spacing's zone.
    pub(crate) fn new(
        spacing: Spacing,
        stat: Option<Stat>,
        [from, to]: [Option<&RangeInclusive<Hour>>; 2],
    ) -> Self {
        let typed = |time: &RangeInclusive<Hour>| {
            let edges = [*time.start(), Hour(time.end().0 + 1)];
            let is_an_hour = time.start() == time.end();
            if is_an_hour {
                edges
            } else {
                edges.map(|edge| spacing.zone.start_of(edge.time().date()))
            }
        };
        let start = from.map(|from| spacing.span_at(typed(from)[0]).start);
        let end = to.map(|to| spacing.span_at(Hour(typed(to)[1].0 - 1)).end);
        Self { spacing, stat, start, end }
    }

    /// Every such period of UTC.
    pub(crate) fn every(every: Every, stat: Option<Stat>) -> Self {
        Self::new(Spacing::plain(every, Zone::default()), stat, [None; 2])
    }

    /// Makes a selection hold the hours and the variables that the periods are made from.
    pub(crate) fn adapt(&self, selection: &mut Selection) -> Result<()> {
        let is_hourly = self.spacing.every == Every::Hour;
        // An hour's mean needs the instant at its start.
        selection.from = self.start.map(|start| Hour(start.0 + i32::from(!is_hourly)));
        selection.to = self.end;
        if let Some(variables) = &mut selection.variables {
            for variable in
                variables.iter_mut().filter(|variable| variable.as_degree_days().is_some())
            {
                ensure!(
                    !is_hourly,
                    "{variable} comes from daily means; choose --every day or longer"
                );
                *variable = &catalog::T;
            }
            *variables = variables.iter().copied().unique_by(|variable| variable.name).collect();
        }
        Ok(())
    }

    pub(super) fn timing_for(&self, variable: &Variable) -> Timing {
        match self.stat {
            Some(Stat::Min) => Timing::Minimum,
            Some(Stat::Max) => Timing::Maximum,
            Some(Stat::Sum) => Timing::Sum,
            None if variable.timing.covers_a_period() => variable.timing,
            Some(Stat::Mean) | None => Timing::Mean,
        }
    }

    /// The periods that hold any of these stamps.
    fn spans(&self, stamps: &[Hour]) -> Vec<Span> {
        let starts = stamps.iter().map(|&stamp| Span::before(stamp).start);
        let mut starts = starts.filter(|&start| self.start.is_none_or(|first| first <= start));
        if self.spacing.every == Every::All {
            let end = self.end.unwrap_or(stamps[stamps.len() - 1]);
            return starts
                .next()
                .map(|first| Span { start: self.start.unwrap_or(first), end })
                .into_iter()
                .collect();
        }
        let mut spans: Vec<Span> = Vec::new();
        for start in starts {
            if spans.last().is_none_or(|last| last.end <= start) {
                spans.push(self.spacing.span_at(start));
            }
        }
        spans
    }

    pub(crate) fn periods(&self, stamps: &[Hour]) -> Result<(Timeline, Vec<Period>)> {
        let spans = self.spans(stamps);
        ensure!(
            !spans.is_empty(),
            "no hour of the files ends in the time asked for; choose an earlier --from"
        );
        let (stamps, periods): (Vec<_>, Vec<_>) = if self.spacing.is_climatology {
            self.by_calendar(spans).into_iter().unzip()
        } else {
            spans.into_iter().map(|span| (span.start, vec![span])).unzip()
        };
        let whole =
            |spans: &Period| Span { start: spans[0].start, end: spans[spans.len() - 1].end };
        Ok((
            Timeline {
                stamps,
                spacing: Some(self.spacing),
                bounds: periods.iter().map(whole).collect(),
            },
            periods,
        ))
    }

    /// Joins each day or month of all years. They are labelled in the first year that has them all.
    fn by_calendar(&self, spans: Vec<Span>) -> Vec<(Hour, Period)> {
        let zone = self.spacing.zone;
        let days = spans.iter().map(|span| zone.date(span.start)).collect_vec();
        let year =
            days.iter().find(|day| (day.month(), day.day()) == (2, 29)).unwrap_or(&days[0]).year();
        let labels = days.iter().map(|day| zone.start_of(day.with_year(year).unwrap_or(*day)));
        labels.zip(spans).into_group_map().into_iter().sorted_by_key(|(label, _)| *label).collect()
    }
}
