//! Shell completions and man pages, from the flag definitions.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::Cli;
use crate::disk::{self, Draft, Kind};

const PAGE: Kind = Kind::file("a man page", |path| disk::is_marked(path, b".", "\n.TH rea6"));

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rea6 completions bash > rea6.bash")]
pub(super) struct CompletionsArgs {
    shell: clap_complete::Shell,
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rea6 man --output man1")]
pub(super) struct ManArgs {
    /// The folder to write all pages to
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl CompletionsArgs {
    pub(super) fn run(self) -> Result<()> {
        let mut text = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "rea6", &mut text);
        Ok(say!("{}", String::from_utf8(text)?)?)
    }
}

impl ManArgs {
    pub(super) fn run(self) -> Result<()> {
        let Some(folder) = self.output else {
            let mut text = Vec::new();
            clap_mangen::Man::new(Cli::command()).render(&mut text)?;
            return say!("{}", String::from_utf8(text)?.trim_end());
        };
        let draft = Draft::inside(&folder)?;
        clap_mangen::generate_to(Cli::command(), draft.path())
            .with_context(|| disk::cannot_write(&folder))?;
        draft.commit_files(&PAGE, &[])
    }
}
