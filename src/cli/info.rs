use anyhow::Result;
use indicatif::HumanBytes;
use itertools::Itertools;

use super::Global;
use crate::{dataset::DATASETS, making::grib, store};

/// Show the variables, the libraries, and the cores and memory that would be used
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rea6 info")]
pub(super) struct Args {
    /// Print only the variables, as a Markdown table
    #[arg(long)]
    markdown: bool,
}

impl Args {
    pub(super) fn run(self, global: &Global) -> Result<()> {
        let recipes = DATASETS[0].listed_recipes();
        if self.markdown {
            say!(
                "| Name | Units | Meaning | Time | CF standard name | Formula | Plausible |\n|---|---|---|---|---|---|---|"
            )?;
            for recipe in recipes {
                let v = recipe.variable;
                let (least, most) = v.plausible;
                say!(
                    "| {v} | {} | {} | {} | {} | {} | {least} to {most} |",
                    v.units,
                    v.long_name,
                    v.timing,
                    v.standard_name,
                    recipe.formula
                )?;
            }
            return Ok(());
        }
        let (netcdf, hdf5) = store::versions();
        let resources = global.resources()?;
        say!(
            "rea6 {}, with ecCodes {}, netCDF {netcdf} and HDF5 {hdf5}",
            env!("CARGO_PKG_VERSION"),
            grib::eccodes_version()
        )?;
        say!(
            "Threads: {} (going by {})\nMemory:  {}",
            resources.threads,
            resources.reason,
            HumanBytes(resources.memory_bytes)
        )?;
        say!("\n{:12}{:9}{:35}Meaning", "Variable", "Units", "Made from")?;
        for recipe in recipes {
            let variable = recipe.variable;
            say!(
                "{variable:12}{:9}{:35}{}",
                variable.units,
                recipe.inputs.iter().join(", "),
                variable.long_name
            )?;
        }
        Ok(())
    }
}
