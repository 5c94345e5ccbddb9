//! One input file as a stream of checked messages.

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::identity;
use crate::{
    calendar::{Hour, Month, describe_runs},
    catalog::Attribute,
    disk,
    grid::{Grid, Window},
    making::{
        bz2,
        grib::{self, Field, Header, HeaderReader, Message},
    },
    store::InputRecord,
    timings::{Runs, timed},
};

/// Every hour may come this often, on average, before the file counts as endless.
const MAX_COPIES: usize = 4;

/// What is wrong with an input file, by whether another copy of it could help.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Defect {
    /// Its bytes are broken.
    Damaged,
    /// It lacks hours.
    Gaps,
    /// It is sound, but not what was asked for.
    Unfit,
}

/// A fault in an input file.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub(crate) struct BadInput {
    pub(crate) attribute: Attribute,
    pub(crate) defect: Defect,
    path: PathBuf,
    cause: String,
}

/// An open `.grb.bz2` or `.grb` file.
#[derive(Debug)]
pub struct Input {
    pub(super) attribute: Attribute,
    path: PathBuf,
    file: File,
    /// Where the unpacked bytes go too, and that file's final name.
    copy: Option<(File, PathBuf)>,
}

impl Input {
    /// Opens the file that holds an attribute.
    pub fn open(attribute: Attribute, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self::from_file(attribute, path, file))
    }

    pub(crate) fn from_file(attribute: Attribute, path: &Path, file: File) -> Self {
        Self { attribute, path: path.into(), file, copy: None }
    }

    pub(crate) fn attribute(&self) -> Attribute {
        self.attribute
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn copy_unpacked_to(&mut self, file: File, name: &Path) {
        self.copy = Some((file, name.into()));
    }

    fn fault(&self, defect: Defect, cause: impl Display, next_step: &str) -> anyhow::Error {
        let cause = format!("{cause}; {next_step}");
        BadInput { attribute: self.attribute, defect, path: self.path.clone(), cause }.into()
    }

    fn damaged(&self, cause: impl Display) -> anyhow::Error {
        self.fault(Defect::Damaged, cause, "replace it with a sound copy")
    }

    fn unreadable(&self, error: grib::Error) -> anyhow::Error {
        match error {
            grib::Error::Read(error) if error.kind() != io::ErrorKind::InvalidData => {
                anyhow::Error::new(error).context(format!("cannot unpack {}", self.path.display()))
            }
            grib::Error::Key(_) => anyhow::Error::new(error).context(format!(
                "cannot read {}; {}",
                self.path.display(),
                grib::ECCODES_ADVICE
            )),
            grib::Error::Edition(_)
            | grib::Error::Unsupported(_)
            | grib::Error::GridSize { .. } => {
                self.fault(Defect::Unfit, error, "check --source, or report the file as a bug")
            }
            _ => self.damaged(error),
        }
    }

    /// The GRIB bytes, from the start.
    fn unpacked(&mut self, share: usize) -> Result<Box<dyn BufRead + Send>> {
        let failed = || format!("cannot read {}", self.path.display());
        let mut file = BufReader::new(self.file.try_clone().with_context(failed)?);
        file.rewind().with_context(failed)?;
        let start = file.fill_buf().with_context(failed)?;
        let bytes: Box<dyn Read + Send> = match start.trim_ascii_start().first() {
            None => return Err(self.damaged("it is empty")),
            Some(b'<') if memchr::memmem::find(start, b"GRIB").is_none() => {
                return Err(self.damaged("it is an HTML page, not weather data"));
            }
            _ if start.starts_with(bz2::SIGNATURE) => Box::new(bz2::Decoder::new(file, share)),
            _ => Box::new(file),
        };
        Ok(Box::new(BufReader::new(Tee { bytes, copy: self.copy.take() })))
    }
}

struct Tee {
    bytes: Box<dyn Read + Send>,
    copy: Option<(File, PathBuf)>,
}

impl Read for Tee {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.bytes.read(buffer)?;
        if let Some((file, name)) = &mut self.copy {
            let failed = |error| io::Error::other(format!("{}: {error}", disk::cannot_write(name)));
            file.write_all(&buffer[..len]).map_err(failed)?;
        }
        Ok(len)
    }
}

/// A message that is known to be the right attribute, level and month.
pub(super) struct Checked {
    pub(super) message: Message,
    pub(super) hour: Hour,
    pub(super) grid: Grid,
    header: Header,
}

pub(crate) struct Stream {
    input: Input,
    pub(super) month: Month,
    share: usize,
    bytes: Box<dyn BufRead + Send>,
    headers: HeaderReader,
    messages_read: usize,
    peeked: Option<Checked>,
    pub(super) first_grid: Grid,
}

impl Stream {
    /// Reads the first message. Up to `share` bzip2 blocks are decoded ahead.
    pub(super) fn open(mut input: Input, month: Month, share: usize) -> Result<Self> {
        let (bytes, headers) = (input.unpacked(share)?, HeaderReader::default());
        let first_grid = crate::grid::REA6;
        let mut stream = Self {
            input,
            month,
            share,
            bytes,
            headers,
            messages_read: 0,
            peeked: None,
            first_grid,
        };
        let first =
            stream.next()?.ok_or_else(|| stream.input.damaged("it holds no GRIB message"))?;
        Ok(Self { first_grid: first.grid, peeked: Some(first), ..stream })
    }

    pub(super) fn rewound(self) -> Result<Self> {
        Self::open(self.input, self.month, self.share)
    }

    pub(super) fn attribute(&self) -> Attribute {
        self.input.attribute
    }

    pub(super) fn new_record(&self) -> InputRecord {
        let bytes = self.input.file.metadata().map_or(0, |metadata| metadata.len());
        InputRecord { file: disk::name_of(&self.input.path), bytes, ..InputRecord::default() }
    }

    /// An error for a file that is sound but cannot be used.
    pub(super) fn unfit(&self, cause: impl Display, next_step: &str) -> anyhow::Error {
        self.input.fault(Defect::Unfit, cause, next_step)
    }

    pub(super) fn has_gaps(&self, missing: &[(Hour, Hour)]) -> anyhow::Error {
        let cause = format_args!("hours are missing: {}", describe_runs(missing));
        self.input.fault(Defect::Gaps, cause, "plan with --allow-gaps to fill them with NaN")
    }

    pub(super) fn next(&mut self) -> Result<Option<Checked>> {
        if self.peeked.is_some() {
            return Ok(self.peeked.take());
        }
        let read = timed("frame GRIB", Runs::PerInput, || grib::read_message(&mut self.bytes));
        let Some(message) = read.map_err(|error| self.input.unreadable(error))? else {
            return Ok(None);
        };
        self.messages_read += 1;
        let most = MAX_COPIES * self.month.hour_count();
        if self.messages_read > most {
            return Err(self
                .input
                .damaged(format_args!("it holds over {most} messages, too many for a month")));
        }
        self.check(message).map(Some)
    }

    pub(super) fn check(&mut self, message: Message) -> Result<Checked> {
        let header = self.headers.read(&message).map_err(|error| self.input.unreadable(error))?;
        let identity = identity::identify(&message, &header, self.input.attribute, self.month);
        let (hour, grid) = identity
            .map_err(|faults| self.unfit(faults, "replace it with the archive's own file"))?;
        Ok(Checked { message, hour, grid, header })
    }

    pub(super) fn shift_from(&self, grid: &Grid, common: &Grid) -> Result<[f64; 2]> {
        identity::accepted_shift(self.input.attribute, grid, common).ok_or_else(|| {
            self.unfit(
                format_args!("it has a grid of {grid}, not {common}"),
                "take all files from one archive",
            )
        })
    }

    pub(super) fn field(&self, checked: Checked, window: &Window) -> Result<Field> {
        let Checked { message, grid, header, .. } = checked;
        let field =
            timed("frame GRIB", Runs::PerInput, || Field::new(message, &grid, header.scan, window));
        field.map_err(|error| self.input.unreadable(error))
    }
}
