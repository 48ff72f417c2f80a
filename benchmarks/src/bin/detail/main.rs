//! Level of detail: meshing beside Martini and Delatin, triangles beside CDLOD, and selection.

mod cdlod;
mod meshing;
mod views;

use anyhow::Result;
use benchmarks::scenes::HeightmapArgs;
use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    ground: HeightmapArgs,
    /// The tables to print
    #[arg(long, value_delimiter = ',', default_value = "mesh,triangles,select")]
    only: Vec<Table>,
    /// Samples a side, a power of two and one [default: 2049, and 16385 for selection]
    #[arg(long)]
    side: Option<u32>,
    /// Leave out Delatin, which takes most of the time
    #[arg(long)]
    no_delatin: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    Mesh,
    Triangles,
    Select,
}

fn main() -> Result<()> {
    let options = Options::parse();
    anyhow::ensure!(
        options.side.is_none_or(|side| side > 64 && (side - 1).is_power_of_two()),
        "Martini and CDLOD need a side of 65, 129, 257 and so on"
    );
    let heights = |side| options.ground.load(options.side.unwrap_or(side));
    for table in &options.only {
        match table {
            Table::Mesh => meshing::run(&heights(2049)?, !options.no_delatin)?,
            Table::Triangles => views::triangles(&heights(2049)?)?,
            Table::Select => views::select(heights(16385)?)?,
        }
    }
    Ok(())
}
