//! `quadrel query`: heights, rays, sight lines, rectangles and nearest points for a table of rows.

mod answers;
mod surface;
mod table;

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use quadrel::Axis;
use quadrel_io::import::model::ModelOptions;

use self::surface::Surface;
use self::table::{Check, Table, Wanted};
use crate::input::Input;
use crate::{Usage, note, parse};

/// The share of the memory budget, as a divisor, that goes to the rows of a batch.
const BATCH_SHARE: u64 = 4;
/// Where no tile is loaded, a batch this large is enough, and a larger one falls out of the cache.
const RESIDENT_BATCH_BYTES: u64 = 16 << 20;
/// Some millions of rows, which is many for each tile of any terrain.
const STREAMED_BATCH_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// Reads x,y and adds the height of the topmost surface
    Height,
    /// Reads x,y,z,dx,dy,dz and adds the first hit
    Ray,
    /// Reads x,y,z,to_x,to_y,to_z and adds whether the two points see each other
    Sight,
    /// Reads min_x,min_y,max_x,max_y and adds a mesh's triangle count or a heightmap's range
    Rect,
    /// Reads x,y,z and adds the nearest point of the surface
    Nearest,
}

#[derive(clap::Args)]
pub struct Args {
    kind: Kind,
    /// The table to answer [default: standard input]
    #[arg(long, value_name = "FILE.csv")]
    points: Option<PathBuf>,
    /// The table's decimal mark, for numbers such as 1,234 [default: as the other numbers show]
    #[arg(long, value_name = "MARK", value_parser = parse::one_of(parse::DECIMALS))]
    points_decimal: Option<quadrel_io::import::number::Decimal>,
    /// The headings of the columns to read, in the query's order [default: found by their usual names]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    columns: Vec<String>,
    /// For ray: ignore hits farther than this, in the unit of `distance`
    #[arg(long, value_name = "D", allow_hyphen_values = true, value_parser = parse::positive)]
    max_distance: Option<f64>,
    /// For sight: both heights are above the surface
    #[arg(long)]
    above_ground: bool,
    /// For sight: leave out the Earth's curvature and refraction
    #[arg(long)]
    flat: bool,
    /// For rect on a mesh: list the triangles' ids too
    #[arg(long)]
    ids: bool,
    #[command(flatten)]
    input: Input,
}

impl Args {
    /// The columns to read and to add.
    fn names(&self) -> [&'static str; 2] {
        const HIT: &str = "distance,hit_x,hit_y,hit_z,triangle";
        const RECT: &str = "min_x,min_y,max_x,max_y";
        match self.kind {
            Kind::Height => ["x,y", "height"],
            Kind::Ray => ["x,y,z,dx,dy,dz", HIT],
            Kind::Sight => ["x,y,z,to_x,to_y,to_z", "visible"],
            Kind::Rect if self.ids => [RECT, "triangles,ids"],
            Kind::Rect if self.input.is_mesh() => [RECT, "triangles"],
            Kind::Rect => [RECT, "low,high"],
            Kind::Nearest => ["x,y,z", HIT],
        }
    }

    fn is_on_the_ground(&self) -> bool {
        matches!(self.kind, Kind::Height | Kind::Rect)
    }

    fn wanted(&self, surface: &Surface) -> Wanted {
        let up = surface.up();
        let [reads, adds] = self.names().map(|names| names.split(',').map(String::from).collect::<Vec<_>>());
        // On a y-up mesh, a table with x, y and z means x and z for the ground.
        let own_axis =
            |(name, axis): (&String, usize)| format!("{}{}", &name[..name.len() - 1], Axis::ALL[axis]);
        let own_axes = reads.iter().zip(up.ground_indices().into_iter().cycle()).map(own_axis);
        let preferred =
            if self.is_on_the_ground() && up != Axis::Z { own_axes.collect() } else { Vec::new() };
        Wanted { reads, preferred, chosen: self.columns.clone(), adds, is_projected: surface.is_projected() }
    }

    fn check(&self) -> Check {
        match self.kind {
            Kind::Ray => |row| (row[3..] == [0.0; 3]).then_some("the direction is zero"),
            Kind::Rect => {
                |row| (row[0] > row[2] || row[1] > row[3]).then_some("a minimum exceeds its maximum")
            }
            _ => |_| None,
        }
    }

    fn refuse_misuse(&self) -> Result<()> {
        self.input.require()?;
        let reads = self.names()[0];
        ensure!(
            self.kind == Kind::Sight || !(self.above_ground || self.flat),
            Usage("--above-ground and --flat apply to sight".into())
        );
        ensure!(
            self.kind == Kind::Ray || self.max_distance.is_none(),
            Usage("--max-distance applies to ray".into())
        );
        ensure!(
            !self.ids || self.kind == Kind::Rect && self.input.is_mesh(),
            Usage("--ids applies to rect on a mesh".into())
        );
        ensure!(
            self.columns.is_empty() || self.columns.len() == reads.split(',').count(),
            Usage(format!("--columns needs a heading for each of {reads}"))
        );
        Ok(())
    }
}

pub fn run(args: Args, memory: u64) -> Result<()> {
    args.refuse_misuse()?;
    let (name, source): (_, Box<dyn Read + Send>) = match args.points.as_ref().filter(|path| *path != "-") {
        Some(path) => {
            let name = path.display().to_string();
            (name.clone(), Box::new(File::open(path).context(name)?))
        }
        None => ("standard input".into(), Box::new(io::stdin())),
    };
    let share = (memory / BATCH_SHARE).min(STREAMED_BATCH_BYTES);
    let surface = if args.input.is_mesh() {
        let scene = args.input.mesh(&ModelOptions { memory_bytes: memory, textures: false })?;
        if args.is_on_the_ground() || args.above_ground {
            scene.require_up()?;
        }
        Surface::Mesh(scene.tree()?, scene.frame)
    } else {
        Surface::Terrain(args.input.terrain(memory - share)?)
    };
    let table = Table {
        name,
        wanted: args.wanted(&surface),
        decimal: args.points_decimal,
        check: args.check(),
        memory: if surface.is_streamed() { share } else { share.min(RESIDENT_BATCH_BYTES) } as usize,
    };
    let (mut any_row, mut any_answer) = (false, false);
    table.stream(source, &mut BufWriter::new(io::stdout().lock()), |batch, out| {
        any_row |= batch.rows().next().is_some();
        any_answer |= answers::write(&args, &surface, batch, out)?;
        Ok(())
    })?;
    if any_row && !any_answer {
        note("no row has an answer: are the coordinates those of the input? `quadrel info` shows its extent");
    }
    Ok(())
}
