//! Files and folders that appear whole or not at all.
//!
//! Each is made under a unique hidden name beside its target and then renamed. That needs no
//! locks, which cluster file systems do not honour across nodes.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, mpsc},
    thread,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanBytes;
use rustix::fs::{Advice, FallocateFlags, fadvise, fallocate};

use super::{
    cannot_write, create_with_folders, entries, folder_of, has_rested, name_of, owner,
    owner_is_alive,
};

const SUFFIX: &str = ".rea6-tmp";
/// A live draft is written to all the time, so one that rested this long has lost its owner.
const ABANDONED_AFTER: Duration = Duration::from_hours(3);

static OPEN_DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Refuses if there is no room for a file of this size, once leftovers are out of the way.
pub(crate) fn check_room(target: &Path, bytes: u64) -> Result<()> {
    let folder = folder_of(target);
    fs::create_dir_all(folder).with_context(|| cannot_write(target))?;
    sweep(folder);
    // A file system that gives no figures is not known to be full.
    let Some(space) = rustix::fs::statvfs(folder).ok().filter(|space| space.f_blocks > 0) else {
        return Ok(());
    };
    let free = space.f_bavail.saturating_mul(space.f_frsize);
    ensure!(
        free >= bytes,
        "not enough space in {}: about {} is needed and {} is free; make room, or work on a larger disk",
        folder.display(),
        HumanBytes(bytes),
        HumanBytes(free)
    );
    Ok(())
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// Removes the drafts that killed processes left in a folder.
pub(crate) fn sweep(folder: &Path) {
    for path in entries(folder) {
        let name = name_of(&path);
        let Some((_, owner)) = name.strip_suffix(SUFFIX).and_then(|name| name.rsplit_once('.'))
        else {
            continue;
        };
        if !owner_is_alive(owner).unwrap_or_else(|| !has_rested(&path, ABANDONED_AFTER)) {
            remove(&path);
        }
    }
}

/// Removes this process's drafts and ends it, before any other thread can start a new one.
pub(crate) fn abandon_drafts_and_exit(code: i32) -> ! {
    let drafts = OPEN_DRAFTS.lock();
    drafts.iter().flat_map(|drafts| drafts.iter()).for_each(|path| remove(path));
    // Exit handlers of the C libraries would race with the threads that are still inside them.
    signal_hook::low_level::exit(code)
}

/// A file or folder in the making. It is removed unless it is committed.
pub(crate) struct Draft {
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    /// Reserves a name beside `target`, making the folder if need be.
    pub(crate) fn new(target: &Path) -> Result<Self> {
        let folder = folder_of(target);
        if fs::metadata(target).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            bail!("{} is a device or a pipe; name an ordinary file", target.display());
        }
        fs::create_dir_all(folder).with_context(|| cannot_write(target))?;
        sweep(folder);
        let stem: String = name_of(target).chars().take(40).collect();
        let path = folder.join(format!(".{stem}.{}{SUFFIX}", owner()));
        if let Ok(mut drafts) = OPEN_DRAFTS.lock() {
            drafts.push(path.clone());
        }
        Ok(Self { path, target: target.into() })
    }

    /// Where to write.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Creates the draft as a file.
    pub(crate) fn create(&self) -> Result<File> {
        create_with_folders(&self.path).with_context(|| cannot_write(&self.target))
    }

    /// Shows that a draft folder is in use: writes deep inside it do not change its age.
    pub(crate) fn keep_alive(&self) -> Result<()> {
        File::open(&self.path)
            .and_then(|folder| folder.set_modified(SystemTime::now()))
            .with_context(|| cannot_write(&self.target))
    }

    /// Creates the draft as a folder.
    pub(crate) fn create_folder(&self) -> Result<()> {
        fs::create_dir(&self.path).with_context(|| cannot_write(&self.target))
    }

    /// Moves the files of a draft folder into the folder that holds it, beside what is there.
    pub(crate) fn commit_files(self) -> Result<()> {
        let commit = || {
            sync_tree(&self.path)?;
            let folder = folder_of(&self.path);
            for file in fs::read_dir(&self.path)?.collect::<io::Result<Vec<_>>>()? {
                fs::rename(file.path(), folder.join(file.file_name()))?;
            }
            File::open(folder)?.sync_all()
        };
        commit().with_context(|| cannot_write(&self.target))
    }

    /// Runs `write` while a file of the draft is flushed behind it, so that little is left to wait for.
    pub(crate) fn flushing<T>(
        &self,
        path: &Path,
        expected_bytes: u64,
        write: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let failed = || cannot_write(&self.target);
        let file = &File::options().write(true).open(path).with_context(failed)?;
        // Writing to reserved blocks is a fifth faster. Not every file system can reserve.
        let _ = fallocate(file, FallocateFlags::KEEP_SIZE, 0, expected_bytes);
        let (running, stopped) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let flusher = scope.spawn(move || -> io::Result<()> {
                let pause = Duration::from_millis(100);
                while stopped.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                    file.sync_data()?;
                    // The next writes then reuse this memory, which is cheaper than finding more.
                    let _ = fadvise(file, 0, None, Advice::DontNeed);
                }
                Ok(())
            });
            let written = write();
            drop(running);
            // The kernel reports a failed write once, so the commit would not hear of it.
            let flushed = flusher.join().unwrap_or(Ok(()));
            // Gives back what was reserved and not used.
            flushed
                .and_then(|()| file.set_len(file.metadata()?.len()))
                .with_context(failed)
                .and(written)
        })
    }

    /// Puts the draft on disk under its final name, in place of anything that has that name.
    pub(crate) fn commit(self) -> Result<()> {
        let displaced = Self::new(&self.target)?;
        let commit = || {
            sync_tree(&self.path)?;
            // A rename replaces a file, but not a folder.
            if self.path.is_dir() && self.target.exists() {
                fs::rename(&self.target, &displaced.path)?;
            }
            fs::rename(&self.path, &self.target)?;
            File::open(folder_of(&self.target))?.sync_all()
        };
        commit().with_context(|| cannot_write(&self.target))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        remove(&self.path);
        if let Ok(mut drafts) = OPEN_DRAFTS.lock() {
            drafts.retain(|path| *path != self.path);
        }
    }
}

fn sync_tree(path: &Path) -> io::Result<()> {
    let opened = File::open(path)?;
    // One call for a folder of thousands of files.
    if path.is_dir() { Ok(rustix::fs::syncfs(opened)?) } else { opened.sync_all() }
}

/// Writes a whole file.
pub(crate) fn write(target: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let draft = Draft::new(target)?;
    draft.create()?.write_all(bytes.as_ref()).with_context(|| cannot_write(target))?;
    draft.commit()
}

/// Writes a whole file of indented JSON.
pub(crate) fn write_json(target: &Path, value: &impl serde::Serialize) -> Result<()> {
    write(target, serde_json::to_string_pretty(value)? + "\n")
}
