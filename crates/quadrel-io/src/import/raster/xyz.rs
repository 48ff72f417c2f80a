//! Lists of x, y and z that form a regular grid, in any order and with any points left out.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use quadrel::glam::DVec2;

use super::block::{Decoder, Layout, Sink};
use super::text::{self, Lines, Numbers};
use super::{Cache, Metadata, Outcome, Pixels, Raster, Sample, ensure, north_up};
use crate::import::number::{Decimal, labels_a_total};

const MAX_TITLE_LINES: usize = 1000;
const MAX_SIDE: usize = 1 << 20;
/// With fewer points than one in this many samples, the list is a point cloud.
const MAX_SAMPLES_A_POINT: u64 = 64;
const NOT_A_GRID: &str = "its points do not form a regular grid; scattered points must be gridded first";

const NAMES: [&[&str]; 3] = [
    &["x", "e", "east", "easting", "lon", "long", "lng", "longitude"],
    &["y", "n", "north", "northing", "lat", "latitude"],
    &["z", "h", "height", "elevation", "elev", "alt", "altitude", "value"],
];

/// How the lines of one file are split.
#[derive(Clone, Copy)]
struct Dialect {
    /// `None` for runs of white space.
    separator: Option<u8>,
    /// The positions of x, y and z among a line's fields.
    columns: [usize; 3],
    /// Whether x and y are headed as longitude and latitude.
    names_degrees: bool,
}

impl Dialect {
    fn of(line: &[u8]) -> Self {
        let separator = b";\t|".iter().copied().find(|byte| line.trim_ascii().contains(byte));
        let separator = separator.or(text::is_comma_separated(line).then_some(b','));
        Self { separator, columns: [0, 1, 2], names_degrees: false }
    }

    fn fields(self, line: &[u8]) -> impl Iterator<Item = &[u8]> {
        let mut is_quoted = false;
        let fields = line.split(move |&byte| {
            is_quoted ^= byte == b'"';
            !is_quoted && self.separator.map_or(byte <= b' ', |separator| byte == separator)
        });
        fields.filter(move |field| self.separator.is_some() || !field.is_empty()).map(|field| {
            match field.trim_ascii() {
                [b'"', inside @ .., b'"'] => inside,
                field => field,
            }
        })
    }

    /// The dialect of a line that names the columns, as in `Easting (m)` or `//X`.
    fn from_names(line: &[u8]) -> Option<Self> {
        let comma = line.contains(&b',').then_some(b',');
        let own = Self::of(line);
        let dialect = Self { separator: own.separator.or(comma), ..own };
        let first_word = |field: &[u8]| {
            let field = String::from_utf8_lossy(field).to_ascii_lowercase();
            field.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or("").to_owned()
        };
        let names: Vec<String> = dialect.fields(line).map(first_word).collect();
        let find =
            |usual: &[&str]| usual.iter().find_map(|usual| names.iter().position(|name| name == usual));
        let (x, y) = (find(NAMES[0])?, find(NAMES[1])?);
        let z = find(NAMES[2]).or_else(|| (0..names.len()).rfind(|column| ![x, y].contains(column)))?;
        let names_degrees =
            ["lon", "long", "lng", "longitude"].contains(&&*names[x]) && names[y].starts_with("lat");
        Some(Self { columns: [x, y, z], names_degrees, ..dialect })
    }

    /// The usual line, of three plain numbers with one separator between them.
    #[inline]
    fn plain_point(self, mut line: &[u8]) -> Option<[f64; 3]> {
        let mut point = [0.0; 3];
        for value in &mut point {
            let len;
            (*value, len) = fast_float2::parse_partial(line).ok()?;
            line = if len == line.len() {
                &[]
            } else {
                line[len..].strip_prefix(&[self.separator.unwrap_or(b' ')])?
            };
        }
        (self.columns == [0, 1, 2] && f64::is_finite(point[0] + point[1])).then_some(point)
    }

    /// A line's fields, each with its axis if it has one.
    fn axes(self, line: &[u8]) -> impl Iterator<Item = (Option<usize>, &[u8])> {
        let axis = move |column| self.columns.iter().position(|&wanted| wanted == column);
        (0..).map(axis).zip(self.fields(line))
    }

    fn point(self, line: &[u8], numbers: Numbers, number: u64) -> Result<[f64; 3], String> {
        let (mut point, mut found) = ([f64::NAN; 3], 0);
        for (axis, field) in self.axes(line).filter_map(|(axis, field)| Some((axis?, field))) {
            point[axis] = match fast_float2::parse(field) {
                Ok(value) if numbers.are_plain() => value,
                _ if field.is_empty() => f64::NAN,
                _ => numbers.read(field, axis == 2, number)?,
            };
            if axis < 2 && !point[axis].is_finite() {
                return Err(text::not_a_number(field, number));
            }
            found += 1;
        }
        if found < 3 { Err(format!("line {number}: x, y and z were expected")) } else { Ok(point) }
    }
}

/// The lines of a file from its first point on, and how they are split.
fn first_point(path: &Path) -> Outcome<(Lines, Dialect)> {
    let (mut lines, mut named, mut titles) = (Lines::open(path)?, None::<Dialect>, 0);
    let dialect = loop {
        titles += 1;
        ensure!(
            lines.advance_to_any()? && titles <= MAX_TITLE_LINES,
            "it is neither an ESRI ASCII grid nor a list of x, y and z"
        );
        if let Some(comment) = text::comment(lines.line()) {
            named = Dialect::from_names(comment).or(named);
            continue;
        }
        let own = Dialect::of(lines.line());
        let dialects = [named, Some(Dialect { separator: own.separator, ..named.unwrap_or(own) })];
        let either_mark = Numbers::new(Some(Decimal::Point));
        let fits = |dialect: &Dialect| dialect.point(lines.line(), either_mark, 0).is_ok();
        if let Some(dialect) = dialects.into_iter().flatten().find(fits) {
            break dialect;
        }
        // A line that is mostly numbers is a point with a fault, not a title.
        let words =
            lines.line().split(|&byte| text::is_filler(byte) || byte == b',').filter(|word| !word.is_empty());
        let numbers = words.clone().filter_map(text::number).count();
        if numbers >= 2 && 2 * numbers >= words.count() {
            break named.unwrap_or(own);
        }
        named = Dialect::from_names(lines.line()).or(named);
    };
    Ok((lines, dialect))
}

fn learn_numbers(path: &Path, decimal: Option<Decimal>) -> Outcome<Numbers> {
    let ((mut lines, dialect), mut numbers) = (first_point(path)?, Numbers::new(decimal));
    for _ in 0..Numbers::MOST_LEARNT / 3 {
        let shows_mark =
            |(axis, field): (Option<usize>, _)| axis.is_some_and(|axis| numbers.learn(field, axis == 2));
        if dialect.axes(lines.line()).any(shows_mark) || !lines.advance()? {
            break;
        }
    }
    Ok(numbers)
}

fn for_points(path: &Path, numbers: Numbers, mut visit: impl FnMut([f64; 3]) -> Outcome) -> Outcome<Dialect> {
    let (mut lines, dialect) = first_point(path)?;
    loop {
        let line = lines.line();
        match dialect.plain_point(line).filter(|_| numbers.are_plain()) {
            Some(point) => visit(point)?,
            None if dialect.fields(line).next().is_some_and(labels_a_total) => {}
            None => visit(dialect.point(line, numbers, lines.number())?)?,
        }
        if !lines.advance()? {
            return Ok(dialect);
        }
    }
}

/// The first value, the step and the count of the lattice that some values lie on.
fn lattice(values: HashSet<u64>) -> Outcome<(f64, f64, u64)> {
    let mut values: Vec<f64> = values.into_iter().map(f64::from_bits).collect();
    values.sort_by(f64::total_cmp);
    // Coordinates that were computed, not counted, differ in their last digits.
    values.dedup_by(|a, b| *a - *b <= 1e-13 * a.abs());
    ensure!(values.len() >= 2, "a heightmap needs two rows and two columns at least");
    let (first, gaps) = (values[0], values.windows(2).map(|pair| pair[1] - pair[0]));
    let least = gaps.clone().fold(f64::INFINITY, f64::min);
    // Printing rounds each gap, so the step is their mean.
    let single: Vec<f64> = gaps.clone().filter(|gap| *gap < 1.5 * least).collect();
    let rough = single.iter().sum::<f64>() / single.len() as f64;
    let steps: f64 = gaps.map(|gap| (gap / rough).round()).sum();
    let step = (values[values.len() - 1] - first) / steps;
    let is_on_lattice = |value: &f64| ((value - first) / step - ((value - first) / step).round()).abs() < 0.1;
    ensure!(steps < MAX_SIDE as f64 && values.iter().all(is_on_lattice), "{NOT_A_GRID}");
    Ok((first, step, steps as u64 + 1))
}

struct Grid {
    path: PathBuf,
    size: [u64; 2],
    north_west: DVec2,
    cell: DVec2,
    numbers: Numbers,
}

pub(super) fn open(path: &Path, decimal: Option<Decimal>, cache: &Arc<Cache>) -> Outcome<Raster> {
    let (mut seen, mut last, mut points) = ([HashSet::default(), HashSet::default()], [f64::NAN; 2], 0_u64);
    let (mut metadata, numbers) = (Metadata::default(), learn_numbers(path, decimal)?);
    let dialect = for_points(path, numbers, |point| {
        for axis in 0..2 {
            if point[axis] != last[axis] {
                last[axis] = point[axis];
                seen[axis].insert(point[axis].to_bits());
                ensure!(seen[axis].len() <= MAX_SIDE, "{NOT_A_GRID}");
            }
        }
        points += 1;
        Ok(())
    })?;
    ensure!(seen.iter().all(|values| (values.len() as u64) < points), "{NOT_A_GRID}");
    metadata.names_degrees = dialect.names_degrees;
    let [xs, ys] = seen;
    let ((west, across, columns), (south, down, rows)) = (lattice(xs)?, lattice(ys)?);
    ensure!(columns * rows <= points.saturating_mul(MAX_SAMPLES_A_POINT), "{NOT_A_GRID}");
    if points > columns * rows {
        metadata.notes.push("some places are listed more than once; the last height counts".into());
    }
    let (north_west, cell) = (DVec2::new(west, south + down * (rows - 1) as f64), DVec2::new(across, down));
    metadata.to_ground = Some(north_up(north_west, cell));
    let grid = Grid { path: path.to_owned(), size: [columns, rows], north_west, cell, numbers };
    Ok(Raster::gray(Pixels::coded(Layout::whole(grid.size, Sample::F32, 1)?, grid, cache), metadata))
}

impl Decoder for Grid {
    fn decode(&self, _: usize, out: &mut Sink) -> Outcome {
        out.by_rows(|samples| {
            samples.as_chunks_mut().0.fill(f32::NAN.to_ne_bytes());
            Ok(())
        })?;
        // Points that follow each other in a row are written together.
        let (mut start, mut run) = (0, Vec::new());
        for_points(&self.path, self.numbers, |[x, y, z]| {
            let place =
                (DVec2::new(x - self.north_west.x, self.north_west.y - y) / self.cell + 0.5).as_u64vec2();
            ensure!(place.x < self.size[0] && place.y < self.size[1], "the file changed while it was read");
            let offset = 4 * (place.y * self.size[0] + place.x);
            if offset != start + run.len() as u64 || run.len() >= 64 << 10 {
                out.write_at(start, &run)?;
                start = offset;
                run.clear();
            }
            run.extend((z as f32).to_ne_bytes());
            Ok(())
        })?;
        out.write_at(start, &run)
    }
}
