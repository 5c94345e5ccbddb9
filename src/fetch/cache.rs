//! A folder of fetched or unpacked files. A hidden receipt ties each to its source and its maker.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{atomic, calendar::Month, catalog::Attribute, progress::note};

#[derive(Serialize, Deserialize)]
struct Receipt {
    source: String,
    fingerprint: String,
    /// The work directory that may remove the file: none if something else put it there.
    made_by: Option<PathBuf>,
}

/// The size and both ends, which survive `touch` and `cp`. A bzip2 file ends in its checksum.
fn fingerprint(file: &File) -> io::Result<String> {
    Ok(format!("{}-{}", file.metadata()?.len(), atomic::tag(atomic::ends_of(file, 4096)?.concat())))
}

fn receipt_path(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.receipt", atomic::name_of(path)))
}

/// What is under a file's name.
pub(crate) enum Cached {
    Ours(File),
    /// A file of unknown origin.
    Unrecorded(File),
    /// Nothing, or a file from another source.
    Absent,
}

pub(crate) struct Cache {
    pub(crate) folder: PathBuf,
    pub(crate) suffix: &'static str,
    pub(crate) source: String,
    pub(crate) work_dir: PathBuf,
}

impl Cache {
    pub(crate) fn path(&self, attribute: Attribute, month: Month) -> PathBuf {
        self.folder.join(attribute.to_string()).join(attribute.file_name(month) + self.suffix)
    }

    /// The open file is what gets compared, so another plan cannot swap it afterwards.
    pub(crate) fn open(&self, path: &Path) -> Cached {
        let Ok(file) = File::open(path) else { return Cached::Absent };
        match atomic::read_json::<Receipt>(&receipt_path(path)) {
            None => Cached::Unrecorded(file),
            Some(receipt)
                if receipt.source == self.source
                    && fingerprint(&file).ok() == Some(receipt.fingerprint.clone()) =>
            {
                Cached::Ours(file)
            }
            Some(_) => Cached::Absent,
        }
    }

    fn write_receipt(&self, path: &Path, file: &File, made_by: Option<PathBuf>) -> Result<()> {
        let receipt =
            Receipt { source: self.source.clone(), fingerprint: fingerprint(file)?, made_by };
        atomic::write_json(&receipt_path(path), &receipt)
    }

    /// Vouches for a file of unknown origin, which stays its owner's.
    pub(super) fn adopt(&self, path: &Path, file: &File) -> Result<()> {
        self.write_receipt(path, file, None)
    }

    /// Records a file that is about to be renamed to `path`. A file there that rea6 did not make
    /// is set aside.
    pub(crate) fn announce(&self, path: &Path, file: &File) -> Result<()> {
        // In this order, since another process writes its receipt before its file.
        let is_taken = path.exists();
        let maker =
            atomic::read_json::<Receipt>(&receipt_path(path)).and_then(|receipt| receipt.made_by);
        if is_taken && maker.is_none() {
            let aside =
                path.with_added_extension(format!("{}.replaced", atomic::tag(atomic::owner())));
            if fs::rename(path, &aside).is_ok() {
                note(format_args!(
                    "{} was not the server's file, and is now {}",
                    path.display(),
                    atomic::name_of(&aside)
                ));
            }
        }
        self.write_receipt(
            path,
            file,
            maker.filter(|_| is_taken).or_else(|| Some(self.work_dir.clone())),
        )
    }

    /// Removes a file if this work directory made it, and then any folders left empty.
    pub(crate) fn remove_if_ours(&self, attribute: Attribute, month: Month) -> Result<()> {
        let path = self.path(attribute, month);
        let receipt = atomic::read_json::<Receipt>(&receipt_path(&path));
        if receipt.is_some_and(|receipt| receipt.made_by.as_ref() == Some(&self.work_dir))
            && matches!(self.open(&path), Cached::Ours(_))
        {
            atomic::remove_file(&path)?;
            atomic::remove_file(&receipt_path(&path))?;
        }
        atomic::sweep(atomic::folder_of(&path));
        // These fail, as they should, while anything is left inside.
        let _ = (fs::remove_dir(atomic::folder_of(&path)), fs::remove_dir(&self.folder));
        Ok(())
    }
}
