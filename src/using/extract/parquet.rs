//! Parquet, with row groups that each hold one site or a few.

use std::{collections::BTreeMap, fs::File, sync::Arc};

use anyhow::{Context, Result};
use bytes::Bytes;
use itertools::Itertools;
use parquet::{
    basic::{Compression, Encoding},
    column::writer::{ColumnCloseResult, ColumnWriterImpl},
    data_type::{ByteArray, ByteArrayType, DataType, FloatType, Int64Type},
    file::{
        metadata::KeyValue,
        properties::{EnabledStatistics, WriterProperties},
        writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite},
    },
    schema::{parser::parse_message_type, types::SchemaDescriptor},
};

use super::{Table, table::Group};
use crate::{
    disk::{Kind, is_marked},
    using::series::Series,
};

pub(super) const KIND: Kind = Kind::file("a Parquet table", |path| {
    // pandas and Arrow keep the metadata when they write a changed table, but sign it themselves.
    Ok(is_marked(path, b"PAR1", "rea6_version")? && is_marked(path, b"PAR1", "parquet-rs")?)
});

/// Few enough to stay in the cache.
const BATCH_ROWS: usize = 512;

fn properties(series: &Series) -> Result<WriterProperties> {
    let units: BTreeMap<_, _> =
        series.variables.iter().map(|variable| (variable.name, variable.units)).collect();
    let metadata =
        series.provenance().into_iter().chain([("units", serde_json::to_string(&units)?)]);
    Ok(WriterProperties::builder()
        .set_key_value_metadata(Some(
            metadata.map(|(key, value)| KeyValue::new(key.into(), value)).collect(),
        ))
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_statistics_truncate_length(None)
        .set_offset_index_disabled(true)
        .set_dictionary_enabled(false)
        .set_column_dictionary_enabled("site".into(), true)
        .set_column_encoding("time".into(), Encoding::DELTA_BINARY_PACKED)
        .build())
}

/// Encodes column chunks in memory, so that the pool can do it.
struct Encoder {
    schema: SchemaDescriptor,
    properties: Arc<WriterProperties>,
    milliseconds: Vec<i64>,
}

impl Encoder {
    /// `fill` writes the column's batches.
    fn column<T: DataType>(
        &self,
        index: usize,
        fill: impl FnOnce(&mut ColumnWriterImpl<'_, T>) -> parquet::errors::Result<usize>,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        let mut buffer = TrackedWrite::new(Vec::new());
        let pages = Box::new(SerializedPageWriter::new(&mut buffer));
        let mut writer =
            ColumnWriterImpl::new(self.schema.column(index), self.properties.clone(), pages);
        fill(&mut writer)?;
        let closed = writer.close()?;
        Ok((buffer.into_inner()?.into(), closed))
    }

    fn row_group(&self, group: &Group<'_>) -> Result<Vec<(Bytes, ColumnCloseResult)>> {
        let hours = self.milliseconds.len();
        let sites = self.column::<ByteArrayType>(0, |writer| {
            group.sites.iter().try_fold(0, |_, placed| {
                let batch = vec![ByteArray::from(placed.site.id.as_str()); BATCH_ROWS.min(hours)];
                self.milliseconds
                    .chunks(BATCH_ROWS)
                    .try_fold(0, |_, rows| writer.write_batch(&batch[..rows.len()], None, None))
            })
        });
        let times = self.column::<Int64Type>(1, |writer| {
            group
                .sites
                .iter()
                .try_fold(0, |_, _| writer.write_batch(&self.milliseconds, None, None))
        });
        let mut columns = vec![sites?, times?];
        for values in &group.columns {
            columns.push(self.column::<FloatType>(columns.len(), |writer| {
                values.chunks(BATCH_ROWS).try_fold(0, |_, batch| {
                    // A gap is null, which SQL's means pass over; a NaN would spoil them.
                    let present =
                        batch.iter().map(|value| i16::from(!value.is_nan())).collect_vec();
                    let mut values = batch.to_vec();
                    values.retain(|value| !value.is_nan());
                    writer.write_batch(&values, Some(&present), None)
                })
            })?);
        }
        Ok(columns)
    }
}

pub(super) fn write(table: &Table<'_>, file: File) -> Result<()> {
    let series = table.series;
    let fields =
        series.variables.iter().map(|variable| format!("optional float {variable};")).join(" ");
    let message = format!(
        "message rea6 {{ required binary site (STRING); required int64 time (TIMESTAMP(MILLIS, true)); {fields} }}"
    );
    let schema = Arc::new(parse_message_type(&message)?);
    let encoder = Encoder {
        schema: SchemaDescriptor::new(schema.clone()),
        properties: Arc::new(properties(series)?),
        milliseconds: series.hours.iter().map(|hour| hour.unix_seconds() * 1000).collect(),
    };
    let mut writer = SerializedFileWriter::new(file, schema, encoder.properties.clone())?;
    table.for_each_group(
        |group| encoder.row_group(group),
        |columns| {
            let mut row_group = writer.next_row_group()?;
            for (bytes, closed) in columns {
                row_group.append_column(&bytes, closed)?;
            }
            row_group.close().map(drop).context("cannot close a row group")
        },
    )?;
    writer.close()?;
    Ok(())
}
