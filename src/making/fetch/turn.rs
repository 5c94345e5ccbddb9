//! Lets one process fetch a file that many want at once, while the others wait for it.
//!
//! The turn is a link beside the file, since making one is atomic on cluster file systems too. It
//! only saves traffic: two processes that fetch the same file do no harm.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use super::stall_timeout;
use crate::disk;

const POLL: Duration = Duration::from_millis(200);

pub(super) struct Turn(PathBuf);

/// Whether the process whose turn it is has died, or has not written to the folder for long.
fn is_abandoned(link: &Path) -> bool {
    let Ok(owner) = fs::read_link(link) else { return false };
    let is_recent = |path: PathBuf| {
        let modified = fs::symlink_metadata(path).and_then(|found| found.modified());
        modified.is_ok_and(|time| !time.elapsed().is_ok_and(|age| age > 2 * stall_timeout()))
    };
    disk::owner_is_alive(&owner.to_string_lossy()) == Some(false)
        || !disk::entries(disk::folder_of(link)).any(is_recent)
}

impl Turn {
    /// Waits until no other process is fetching `target`. `None` where links cannot be made.
    pub(super) fn take(target: &Path) -> Option<Self> {
        let link = target.with_file_name(format!(".{}.turn", disk::name_of(target)));
        fs::create_dir_all(disk::folder_of(target)).ok()?;
        loop {
            match symlink(disk::owner(), &link) {
                Ok(()) => return Some(Self(link)),
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return None,
                Err(_) if is_abandoned(&link) => disk::remove_file(&link).ok()?,
                Err(_) => thread::sleep(POLL),
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
