//! The one guard that decides what an output may replace.
//!
//! It judges the path that the kernel would write to, with links and `..` resolved, and it judges
//! again just before the new output takes its name.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::io::Errno;

use super::{Draft, cannot_write, ends_of, entries, folder_of, unless_reader_left};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// How much of each end of a file is searched for a mark.
const MARK_BYTES: u64 = 64 << 10;

/// A kind of output, and how to tell that a path holds one.
pub(crate) struct Kind {
    /// As in "a CSV table".
    pub(crate) name: &'static str,
    pub(crate) is_folder: bool,
    /// Whether rea6 wrote the path as this kind. An error if someone has added to it since.
    pub(crate) recognise: fn(&Path) -> Result<bool>,
}

impl Kind {
    pub(crate) const fn file(name: &'static str, recognise: fn(&Path) -> Result<bool>) -> Self {
        Self { name, is_folder: false, recognise }
    }

    pub(crate) const fn folder(name: &'static str, recognise: fn(&Path) -> Result<bool>) -> Self {
        Self { name, is_folder: true, recognise }
    }
}

/// Whether a file starts with `signature`, and has `mark` near its start or its end.
pub(crate) fn is_marked(path: &Path, signature: &[u8], mark: &str) -> Result<bool> {
    let ends = ends_of(&File::open(path)?, MARK_BYTES)?;
    let has_mark = |end: &Vec<u8>| memchr::memmem::find(end, mark.as_bytes()).is_some();
    Ok(ends[0].starts_with(signature) && ends.iter().any(has_mark))
}

/// The absolute path without links or `..`, whether or not all of it exists.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut pending = std::path::absolute(path)?;
    'links: for _ in 0..=MAX_LINKS {
        let mut resolved = PathBuf::new();
        let mut components = pending.components();
        while let Some(component) = components.next() {
            if component == Component::ParentDir {
                resolved.pop();
            } else if let Ok(target) = fs::read_link(resolved.join(component)) {
                pending = resolved.join(target).join(components.as_path());
                continue 'links;
            } else {
                resolved.push(component);
            }
        }
        return Ok(resolved);
    }
    Err(Errno::LOOP.into())
}

fn is_device_or_pipe(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Whether the path names an open descriptor, which the shell may have pointed at a file.
fn is_descriptor(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|name| path.starts_with(name))
}

/// Whether the path is written to, where any other would be replaced.
pub(crate) fn is_stream(path: &Path) -> bool {
    is_descriptor(path) || is_device_or_pipe(path)
}

/// A place that may be written.
#[derive(Clone)]
pub(crate) struct Output {
    path: PathBuf,
    /// `None` for rea6's own bookkeeping, where whatever is there gets replaced.
    kind: Option<&'static Kind>,
    is_stream: bool,
}

impl Output {
    /// Admits a path if writing there destroys none of `inputs`, and nothing but an earlier output
    /// of this kind.
    pub(crate) fn new(path: &Path, kind: &'static Kind, inputs: &[PathBuf]) -> Result<Self> {
        // A descriptor's link leads to no path if it is a pipe.
        let resolved = if is_stream(path) {
            path.into()
        } else {
            resolve(path).with_context(|| cannot_write(path))?
        };
        let is_stream = is_stream(&resolved);
        let output = Self { path: resolved, kind: Some(kind), is_stream };
        let is_inside = |input: &&PathBuf| {
            input.canonicalize().is_ok_and(|input| input.starts_with(&output.path))
        };
        if let Some(input) = inputs.iter().filter(|_| !is_stream).find(is_inside) {
            bail!(
                "writing {} would destroy {}; choose another --output",
                path.display(),
                input.display()
            );
        }
        output.check()?;
        Ok(output)
    }

    /// A record or a cached file, under a name that only rea6 uses.
    pub(crate) fn bookkeeping(path: &Path) -> Self {
        Self { path: path.into(), kind: None, is_stream: false }
    }

    /// Refuses unless the place is vacant, or holds an earlier output and nothing else.
    pub(super) fn check(&self) -> Result<()> {
        let Some(kind) = self.kind else { return Ok(()) };
        let shown = self.path.display();
        let wanted = if kind.is_folder { "folder" } else { "file" };
        ensure!(
            !self.path.exists() || self.path.is_dir() == kind.is_folder,
            "{shown} is not a {wanted}; choose another --output"
        );
        if !self.is_taken() {
            return Ok(());
        }
        let cause = match (kind.recognise)(&self.path) {
            Ok(true) => return Ok(()),
            Ok(false) => format!("it is not {} that rea6 wrote", kind.name),
            Err(error) => format!("{error:#}"),
        };
        bail!(
            "{shown} is in the way: {cause}. Not even --force replaces it; move it, or write somewhere else"
        )
    }

    /// The resolved path.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Where its draft and any temporary files go.
    pub(crate) fn scratch_folder(&self) -> PathBuf {
        if self.is_stream { std::env::temp_dir() } else { folder_of(&self.path).into() }
    }

    pub(super) fn is_guarded(&self) -> bool {
        self.kind.is_some()
    }

    /// Whether it is a device or a pipe, which is written to and never replaced.
    pub(crate) fn is_stream(&self) -> bool {
        self.is_stream
    }

    /// Whether writing replaces something. An empty file or folder is nothing.
    pub(crate) fn is_taken(&self) -> bool {
        match fs::metadata(&self.path) {
            Ok(found) if found.is_dir() => {
                fs::read_dir(&self.path).is_err() || entries(&self.path).next().is_some()
            }
            Ok(found) => found.len() > 0 && !self.is_stream,
            Err(_) => false,
        }
    }

    pub(super) fn open_stream(&self) -> Result<File> {
        File::options().append(true).open(&self.path).with_context(|| cannot_write(&self.path))
    }

    /// Writes a file from start to end. It takes its name only if `write` succeeds.
    pub(crate) fn write_with(&self, write: impl FnOnce(File) -> Result<()>) -> Result<()> {
        let failed = || cannot_write(&self.path);
        if self.is_stream {
            return write(self.open_stream()?).or_else(unless_reader_left).with_context(failed);
        }
        let draft = Draft::new(self)?;
        let file = draft.create()?;
        draft.flushing(draft.path(), 0, || write(file).with_context(failed))?;
        draft.commit()
    }

    pub(crate) fn write(&self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.write_with(|mut file| Ok(file.write_all(bytes.as_ref())?))
    }
}

#[cfg(test)]
mod tests {
    use std::{os::unix::fs::symlink, process::Command};

    use super::*;

    #[test]
    fn paths_resolve_as_realpath_has_them() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("a/b")).unwrap();
        for (link, target) in [("deep", "a/b"), ("a/up", ".."), ("a/b/dangling", "../new/x")] {
            symlink(target, root.path().join(link)).unwrap();
        }
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..200 {
            let names = ["a", "b", "deep", "up", "dangling", "new", "..", "."];
            let path: PathBuf = (0..5).map(|_| rng.choice(names).unwrap()).collect();
            let path = root.path().join(path);
            let judged = Command::new("realpath").arg("-m").arg(&path).output().unwrap().stdout;
            let judged = String::from_utf8(judged).unwrap();
            assert_eq!(resolve(&path).unwrap(), Path::new(judged.trim_end()), "{path:?}");
        }
        symlink("loop", root.path().join("loop")).unwrap();
        assert!(resolve(&root.path().join("loop")).is_err());
    }
}
