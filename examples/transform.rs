//! Applies and inverts a fitted transform through the library.
//!
//!     cargo run --example transform -- transform.json T 12.5 -3

use anyhow::{Result, bail};
use rea6::{catalog::Variable, transform::Artifact};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, name, values @ ..] = &arguments[..] else {
        bail!("usage: transform FILE VARIABLE VALUE...");
    };
    let artifact = Artifact::read(path)?;
    let variable = Variable::named(name)?;
    let transform = artifact.get(variable.name, variable.units)?;
    for value in values {
        let transformed = transform.apply(value.parse()?);
        println!("{transformed} {}", transform.invert(transformed));
    }
    Ok(())
}
