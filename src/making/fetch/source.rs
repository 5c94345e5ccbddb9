//! Where the archive is: a server or a folder.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use itertools::iproduct;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{calendar::Month, catalog::Attribute};

pub(crate) const DEFAULT_SOURCE: &str =
    "https://opendata.dwd.de/climate_environment/REA/COSMO_REA6/hourly/2D";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Source {
    /// Ends in a slash.
    Server(Url),
    /// Absolute.
    Folder(PathBuf),
}

impl Source {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        if !text.contains("://") {
            let folder = Path::new(text).canonicalize().ok().filter(|path| path.is_dir());
            return folder.map(Self::Folder).with_context(|| {
                format!("the source {text:?} is not a folder; give a mirror's folder, or an https, http or ftp URL")
            });
        }
        Self::parse_server(text).map(Self::Server)
    }

    pub(crate) fn parse_server(text: &str) -> Result<Url> {
        let url = Url::parse(&format!("{}/", text.trim().trim_end_matches('/')))
            .context("the source is not a valid URL")?;
        let plain = ["https", "http", "ftp"].contains(&url.scheme())
            && url.query().or(url.fragment()).is_none();
        ensure!(plain, "a source URL starts with https://, http:// or ftp://, and has no ? or #");
        Ok(url)
    }

    /// DWD serves the same tree over FTP.
    pub(crate) fn default_fallback(&self) -> Option<Url> {
        (self.to_string() == DEFAULT_SOURCE)
            .then(|| Self::parse_server(&DEFAULT_SOURCE.replace("https", "ftp")).ok())?
    }

    /// A mirror's file: flat or in the attribute's folder, and unpacked if that is there.
    pub(crate) fn find_in(folder: &Path, attribute: Attribute, month: Month) -> Result<PathBuf> {
        let name = attribute.file_name(month);
        let places = iproduct!(
            [name.clone(), format!("{name}.bz2")],
            [folder.join(attribute.to_string()), folder.into()]
        );
        places.map(|(name, folder)| folder.join(name)).find(|path| path.is_file()).with_context(|| {
            format!("{name}.bz2 (or .grb) is not in {} or its folder {attribute}; add the file, or check --source", folder.display())
        })
    }
}

/// A URL as messages and published files may show it.
pub(super) fn without_login(url: &Url) -> Url {
    let mut shown = url.clone();
    let _ = (shown.set_username(""), shown.set_password(None));
    shown
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(url) => f.write_str(without_login(url).as_str().trim_end_matches('/')),
            Self::Folder(folder) => folder.display().fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dwd_falls_back_to_dwd() {
        let fallback =
            |text: &str| Source::parse(text).unwrap().default_fallback().map(String::from);
        let tree = "ftp://opendata.dwd.de/climate_environment/REA/COSMO_REA6/hourly/2D/";
        assert_eq!(fallback(&format!("{DEFAULT_SOURCE}/")).as_deref(), Some(tree));
        assert_eq!(fallback("https://localhost/2D"), None);
    }
}
