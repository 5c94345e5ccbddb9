//! A month's input files: found in a mirror, kept from an earlier run, or fetched.

use std::{
    fs::File,
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Context, Result, anyhow};
use itertools::{Itertools, iproduct};

use crate::{
    calendar::Month,
    catalog::Attribute,
    disk::{self, Draft},
    making::{
        bz2,
        convert::Input,
        fetch::{Cache, Cached, Downloader, Flaw, Source, Wanted},
        plan::{Plan, WorkDir},
        sniff::Content,
    },
    progress::Reporter,
};

/// Catches a reply that ended early without a length to show it, before it gets its final name.
fn inspect_download(file: &File) -> Result<(), Flaw> {
    let [head, tail] = disk::ends_of(file, 16 << 10).map_err(|_| Flaw::CutShort)?;
    match Content::of(&head) {
        Content::Html => Err(Flaw::NotData("an HTML page")),
        Content::Bzip2 if bz2::ends_a_stream(&tail) => Ok(()),
        Content::Bzip2 | Content::Empty => Err(Flaw::CutShort),
        _ => Err(Flaw::NotData("something other than bzip2")),
    }
}

/// A mirror's file: flat or in the attribute's folder, and unpacked if that is there.
fn find_in(mirror: &Path, attribute: Attribute, month: Month) -> Result<PathBuf> {
    let served = attribute.served_name(month);
    let own_folder = attribute.own_folder();
    let places = iproduct!(
        [attribute.file_name(month), served.clone()],
        [mirror.join(&own_folder), mirror.into()]
    );
    places.map(|(name, folder)| folder.join(name)).find(|path| path.is_file()).with_context(|| {
        format!("{served} is not in {} or its folder {own_folder}, packed or unpacked; add the file, or check --source", mirror.display())
    })
}

/// An unpacked file that `--keep-grib` is writing.
pub(super) struct Kept {
    draft: Draft,
    file: File,
    path: PathBuf,
}

pub(super) struct Supply<'a> {
    plan: &'a Plan,
    downloader: Downloader,
    unpacked: Cache,
}

impl<'a> Supply<'a> {
    pub(super) fn new(dir: &WorkDir, plan: &'a Plan, reporter: &Reporter) -> Self {
        let cache = |folder| Cache {
            folder,
            source: plan.settings.source.clone(),
            work_dir: dir.root().into(),
            reporter: reporter.clone(),
        };
        let downloads = cache(plan.options.download_dir.clone().unwrap_or_else(|| dir.downloads()));
        let downloader = Downloader::new(downloads);
        Self { plan, downloader, unpacked: cache(dir.unpacked()) }
    }

    fn download_path(&self, attribute: Attribute, month: Month) -> PathBuf {
        self.downloader.cache.folder.join(attribute.own_folder()).join(attribute.served_name(month))
    }

    fn unpacked_path(&self, attribute: Attribute, month: Month) -> PathBuf {
        self.unpacked.folder.join(attribute.own_folder()).join(attribute.file_name(month))
    }

    fn is_unpacked(&self, attribute: Attribute, month: Month) -> bool {
        matches!(self.unpacked.open(&self.unpacked_path(attribute, month)), Cached::Ours(_))
    }

    /// Does something with what the downloader needs to know of a file.
    fn with_wanted<T>(
        &self,
        attribute: Attribute,
        month: Month,
        action: impl FnOnce(&Wanted<'_>) -> T,
    ) -> T {
        let relative = format!("{}/{}", attribute.own_folder(), attribute.served_name(month));
        let urls = self
            .plan
            .servers()
            .iter()
            .filter_map(|server| server.join(&relative).ok())
            .collect_vec();
        action(&Wanted {
            urls: &urls,
            path: &self.download_path(attribute, month),
            inspect: inspect_download,
        })
    }

    fn has_changed(&self, attribute: Attribute, month: Month) -> bool {
        self.with_wanted(attribute, month, |wanted| self.downloader.has_changed(wanted))
    }

    /// Opens every attribute at once. The cached files of `replace` are not used.
    pub(super) fn open(&self, month: Month, replace: Option<Attribute>) -> Result<Vec<Input>> {
        thread::scope(|scope| {
            let start = |attribute| {
                scope.spawn(move || self.open_one(attribute, month, replace == Some(attribute)))
            };
            let threads = self.plan.settings.attributes().into_iter().map(start).collect_vec();
            threads
                .into_iter()
                .map(|thread| thread.join().map_err(|_| anyhow!("a download crashed"))?)
                .collect()
        })
    }

    fn open_one(&self, attribute: Attribute, month: Month, replace: bool) -> Result<Input> {
        let unpacked = self.unpacked_path(attribute, month);
        if let Cached::Ours(file) = self.unpacked.open(&unpacked) {
            if !replace {
                return Ok(Input::from_file(attribute, &unpacked, file));
            }
            self.unpacked.remove_if_ours(&unpacked)?;
        }
        if let Source::Folder(folder) = &self.plan.options.source {
            return Input::open(attribute, find_in(folder, attribute, month)?);
        }
        let file =
            self.with_wanted(attribute, month, |wanted| self.downloader.open(wanted, replace))?;
        Ok(Input::from_file(attribute, &self.download_path(attribute, month), file))
    }

    /// Whether there is another copy to try when this attribute's file is damaged.
    pub(super) fn can_replace(&self, attribute: Attribute, month: Month) -> bool {
        !self.plan.servers().is_empty() || self.is_unpacked(attribute, month)
    }

    /// Whether the source may have changed this attribute's file since it was fetched or unpacked.
    pub(super) fn is_outdated(&self, attribute: Attribute, month: Month) -> bool {
        self.is_unpacked(attribute, month) || self.has_changed(attribute, month)
    }

    /// Fetches again those of a month's downloads that have changed on the server.
    pub(super) fn refresh(&self, month: Month) -> Result<()> {
        let attributes = self.plan.settings.attributes().into_iter();
        let mut changed = attributes.filter(|&attribute| self.has_changed(attribute, month));
        changed.try_for_each(|attribute| self.open_one(attribute, month, true).map(drop))
    }

    /// With `--keep-grib`, has each packed input write its unpacked bytes to a draft.
    pub(super) fn start_keeping(&self, month: Month, inputs: &mut [Input]) -> Result<Vec<Kept>> {
        let mut kept = Vec::new();
        let mut least_bytes = 0;
        let is_packed =
            |input: &&mut Input| input.path().extension().is_some_and(|suffix| suffix == "bz2");
        for input in inputs.iter_mut().filter(|_| self.plan.options.keep_grib).filter(is_packed) {
            let path = self.unpacked_path(input.attribute(), month);
            if matches!(self.unpacked.open(&path), Cached::Unrecorded(_)) {
                self.unpacked.reporter.note(format_args!(
                    "{} is not rea6's, so it is neither read nor replaced",
                    path.display()
                ));
                continue;
            }
            // Unpacked, each is larger than it is now.
            least_bytes += input.path().metadata().map_or(0, |packed| packed.len());
            disk::check_room(&path, least_bytes)?;
            let draft = Draft::new(&disk::Output::bookkeeping(&path))?;
            let file = draft.create()?;
            input.copy_unpacked_to(file.try_clone()?, &path);
            kept.push(Kept { draft, file, path });
        }
        Ok(kept)
    }

    pub(super) fn finish_keeping(&self, kept: Vec<Kept>) -> Result<()> {
        kept.into_iter().try_for_each(|Kept { draft, file, path }| {
            self.unpacked.announce(&path, &file)?;
            draft.commit()
        })
    }

    /// Whether a folder is out of reach of every clean-up.
    pub(super) fn is_protected(&self, folder: &Path) -> bool {
        let mirror = match &self.plan.options.source {
            Source::Folder(mirror) => Some(mirror),
            Source::Server(_) => None,
        };
        // A link could lead into either.
        let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let mut protected = mirror.into_iter().chain(&self.plan.options.download_dir);
        protected.any(|protected| resolved(folder).starts_with(resolved(protected)))
    }

    /// Removes what this work directory fetched or unpacked for a month.
    pub(super) fn clean_up(&self, month: Month) -> Result<()> {
        for attribute in self.plan.settings.attributes() {
            for (cache, path) in [
                (&self.downloader.cache, self.download_path(attribute, month)),
                (&self.unpacked, self.unpacked_path(attribute, month)),
            ] {
                if !self.is_protected(&cache.folder) {
                    cache.remove_if_ours(&path)?;
                }
            }
        }
        Ok(())
    }
}
