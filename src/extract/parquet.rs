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
    series::Series,
    store::{ATTRIBUTION, CITATION},
};

fn properties(series: &Series) -> Result<WriterProperties> {
    let units: BTreeMap<_, _> =
        series.variables.iter().map(|variable| (variable.name, variable.units)).collect();
    let metadata = [
        ("units", serde_json::to_string(&units)?),
        ("attribution", ATTRIBUTION.into()),
        ("references", CITATION.into()),
        ("rea6_version", env!("CARGO_PKG_VERSION").into()),
    ];
    Ok(WriterProperties::builder()
        .set_key_value_metadata(Some(
            metadata.map(|(key, value)| KeyValue::new(key.into(), value)).into(),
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
    fn column<T: DataType>(
        &self,
        index: usize,
        values: &[T::T],
        present: Option<&[i16]>,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        let mut buffer = TrackedWrite::new(Vec::new());
        let pages = Box::new(SerializedPageWriter::new(&mut buffer));
        let mut writer =
            ColumnWriterImpl::<T>::new(self.schema.column(index), self.properties.clone(), pages);
        writer.write_batch(values, present, None)?;
        let closed = writer.close()?;
        Ok((buffer.into_inner()?.into(), closed))
    }

    fn row_group(&self, group: &Group<'_>) -> Result<Vec<(Bytes, ColumnCloseResult)>> {
        let hours = self.milliseconds.len();
        let ids = group.sites.iter().flat_map(|placed| {
            std::iter::repeat_n(ByteArray::from(placed.site.id.as_str()), hours)
        });
        let mut columns = vec![
            self.column::<ByteArrayType>(0, &ids.collect_vec(), None)?,
            self.column::<Int64Type>(1, &self.milliseconds.repeat(group.sites.len()), None)?,
        ];
        for values in &group.columns {
            // A gap is null, which SQL's means pass over; a NaN would spoil them.
            let present = values.iter().map(|value| i16::from(!value.is_nan())).collect_vec();
            let values = values.iter().copied().filter(|value| !value.is_nan()).collect_vec();
            columns.push(self.column::<FloatType>(columns.len(), &values, Some(&present))?);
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
