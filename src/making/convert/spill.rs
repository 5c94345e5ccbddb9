//! Messages that came before their turn. They wait on disk, so that memory stays bounded.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Seek, Write},
    os::unix::fs::FileExt,
};

use anyhow::{Context, Result};

use crate::{
    calendar::Hour,
    disk::{self, Output},
};

#[derive(Default)]
pub(super) struct Spill {
    file: Option<File>,
    places: BTreeMap<Hour, (u64, usize)>,
}

impl Spill {
    pub(super) fn put(&mut self, hour: Hour, bytes: &[u8], beside: &Output) -> Result<()> {
        let mut write = || {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile_in(beside.scratch_folder())?),
            };
            self.places.insert(hour, (file.stream_position()?, bytes.len()));
            file.write_all(bytes)
        };
        write().with_context(|| disk::cannot_write(beside.path()))
    }

    pub(super) fn holds(&self, hour: Hour) -> bool {
        self.places.contains_key(&hour)
    }

    /// How many hours wait.
    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    pub(super) fn take(&mut self, hour: Hour) -> Result<Option<Vec<u8>>> {
        let (Some((offset, len)), Some(file)) = (self.places.remove(&hour), &self.file) else {
            return Ok(None);
        };
        let mut bytes = vec![0; len];
        file.read_exact_at(&mut bytes, offset)?;
        Ok(Some(bytes))
    }
}
