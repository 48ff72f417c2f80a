//! Terrain larger than memory: building a `.qdl` at growing sizes, and reading it cold, beside GDAL
//! writing and reading a cloud-optimised GeoTIFF. Every job is a process of its own, so that its
//! memory can be told and nothing is cached. Needs Linux, and GDAL's programs for the peer.

mod jobs;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use benchmarks::report::{compare, heading};
use benchmarks::scenes::HeightmapArgs;
use clap::{Parser, ValueEnum};
use quadrel::terrain::{HeightSource, Window};

use crate::jobs::{Job, Mirrored};
use benchmarks::process::{Cost, forget, measure};

#[derive(Parser)]
struct Arguments {
    /// Samples a side
    #[arg(long, value_delimiter = ',', default_value = "4097,16385,65537")]
    sides: Vec<u32>,
    /// The largest side at which GDAL runs too
    #[arg(long, default_value_t = 16385)]
    gdal_up_to: u32,
    /// The budget of every job of ours, and GDAL's cache, in MiB
    #[arg(long, default_value_t = 256)]
    memory: u64,
    /// Where the files go for a while; 65537 a side takes 4 GB
    #[arg(long, default_value = "target")]
    folder: PathBuf,
    /// Leave the last terrain file in the folder, as world.qdl
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    ground: HeightmapArgs,
    /// Do one job, on the files in the folder
    #[arg(long, hide = true)]
    job: Option<Job>,
}

/// The side of the ground that is mirrored out, which a job holds beside its budget: 4 MiB.
const PATTERN_SIDE: u32 = 1025;

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(job) = arguments.job {
        return job.run(&arguments.folder, arguments.sides[0], arguments.memory << 20);
    }
    let folder = tempfile::tempdir_in(&arguments.folder)?;
    jobs::save_pattern(
        &arguments.ground.load(PATTERN_SIDE)?,
        arguments.ground.heightmap.is_none(),
        folder.path(),
    )?;
    for &side in &arguments.sides {
        let bench = Bench {
            folder: folder.path(),
            side,
            memory: arguments.memory,
            gdal: side <= arguments.gdal_up_to,
        };
        heading(&format!(
            "{side} x {side} samples in {} MiB, {} threads",
            bench.memory,
            rayon::current_num_threads()
        ));
        bench.build()?;
        bench.read_cold()?;
    }
    if arguments.keep {
        fs::rename(folder.path().join(jobs::WORLD), arguments.folder.join(jobs::WORLD))?;
    }
    Ok(())
}

struct Bench<'a> {
    folder: &'a Path,
    side: u32,
    memory: u64,
    gdal: bool,
}

impl Bench<'_> {
    fn ours(&self, job: Job) -> Result<Cost> {
        let mut command = Command::new(std::env::current_exe()?);
        let name = job.to_possible_value().expect("no job is skipped");
        command.args([
            "--job",
            name.get_name(),
            "--sides",
            &self.side.to_string(),
            "--memory",
            &self.memory.to_string(),
        ]);
        measure(command.arg("--folder").arg(self.folder))
    }

    /// Runs one of GDAL's programs in the folder, if GDAL takes part.
    fn gdal(&self, line: &str, input: Option<&str>) -> Result<Option<Cost>> {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(self.folder);
        command.env("GDAL_CACHEMAX", self.memory.to_string()).env("GDAL_NUM_THREADS", "ALL_CPUS");
        if let Some(input) = input {
            command.stdin(File::open(self.folder.join(input))?);
        }
        self.gdal.then(|| measure(&mut command)).transpose()
    }

    fn build(&self) -> Result<()> {
        // Beside GDAL both read one uncompressed file. Alone, the build is spared the disk for it.
        if self.gdal {
            self.write_source()?;
        }
        let ours = self.ours(if self.gdal { Job::BuildFromFile } else { Job::Build })?;
        let options = "-q -of COG -co BLOCKSIZE=256 -co COMPRESS=ZSTD -co PREDICTOR=YES -co BIGTIFF=YES";
        let theirs = self.gdal(&format!("gdal_translate {options} source.tif world.tif"), None)?;
        let samples = f64::from(self.side).powi(2);
        let row = |task, unit, figure: &dyn Fn(&Cost) -> f64| {
            let peer = theirs.as_ref().map(|cost| ("GDAL writing a ZSTD COG", figure(cost)));
            compare(task, unit, figure(&ours), peer.as_slice());
        };
        row("build, a sample", "ns", &|cost| cost.seconds * 1e9 / samples);
        row("build, CPU time a sample", "ns", &|cost| cost.cpu_seconds * 1e9 / samples);
        row("build, peak memory", "MiB", &|cost| cost.peak_mib);
        let bits =
            |name: &str| fs::metadata(self.folder.join(name)).map(|file| file.len() as f64 * 8.0 / samples);
        let peer = self.gdal.then(|| bits("world.tif")).transpose()?.map(|bits| ("that COG", bits));
        compare("file, a sample", "bits", bits(jobs::WORLD)?, peer.as_slice());
        Ok(())
    }

    /// An uncompressed, tiled GeoTIFF, by way of a raw file.
    fn write_source(&self) -> Result<()> {
        let (source, side) = (Mirrored::open(self.folder, self.side)?, self.side);
        let mut raw = BufWriter::new(File::create(self.folder.join("source.raw"))?);
        let mut heights = vec![0.0; side as usize];
        for row in 0..side {
            source.read(Window { column: 0, row, columns: side, rows: 1 }, &mut heights)?;
            heights.iter().try_for_each(|height| raw.write_all(&height.to_le_bytes()))?;
        }
        raw.flush()?;
        let header =
            format!("ENVI\nsamples = {side}\nlines = {side}\nbands = 1\ndata type = 4\nbyte order = 0\n");
        fs::write(self.folder.join("source.hdr"), header)?;
        let extent = source.frame().cell_size_m().x * f64::from(side);
        self.gdal(
            &format!("gdal_translate -q -co TILED=YES -a_ullr 0 {extent} {extent} 0 source.raw source.tif"),
            None,
        )?;
        Ok(fs::remove_file(self.folder.join("source.raw"))?)
    }

    fn read_cold(&self) -> Result<()> {
        let places = jobs::places(self.side).map(|[column, row]| format!("{column} {row}\n"));
        fs::write(self.folder.join("places"), String::from_iter(places))?;
        let start = (self.side - jobs::RAY_AREA) / 2;
        let read = "gdal_translate -q -of MEM world.tif none";
        let area = format!("{read} -srcwin {start} {start} {0} {0}", jobs::RAY_AREA);
        // Every row includes the first.
        let rows = [
            ("starting the process", Job::Nothing, "gdal_translate --version".into(), "gdal_translate"),
            (
                "first picture's data",
                Job::FirstView,
                format!("{read} -outsize 256 0"),
                "GDAL reading 256 x 256 of it",
            ),
            (
                "all of it at 1080p",
                Job::Overview,
                format!("{read} -outsize 1080 0"),
                "GDAL reading 1080 x 1080 of it",
            ),
            ("from 300 cells up at 1080p", Job::LowView, String::new(), ""),
            (
                "2,000 scattered heights",
                Job::Heights,
                "gdallocationinfo -valonly world.tif".into(),
                "gdallocationinfo",
            ),
            ("200,000 rays in 4000 x 4000", Job::Rays, area, "GDAL only reading that area"),
        ];
        let mut peak_mib = 0.0_f64;
        for (task, job, line, peer) in rows {
            forget(&self.folder.join(jobs::WORLD))?;
            let ours = self.ours(job)?;
            peak_mib = peak_mib.max(ours.peak_mib);
            let mut theirs = None;
            if self.gdal && !line.is_empty() {
                forget(&self.folder.join("world.tif"))?;
                theirs = self.gdal(&line, Some("places"))?.map(|cost| (peer, cost.seconds * 1e3));
            }
            compare(task, "ms", ours.seconds * 1e3, theirs.as_slice());
        }
        compare("reading, peak memory", "MiB", peak_mib, &[]);
        Ok(())
    }
}
