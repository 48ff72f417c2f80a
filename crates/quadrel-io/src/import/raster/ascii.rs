//! ESRI ASCII grids, whose header is also that of ESRI's binary grids.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use quadrel::glam::{DAffine2, DVec2};

use super::block::{Decoder, Layout, Sink};
use super::text::{self, Lines, Numbers, is_filler};
use super::{Cache, Metadata, Outcome, Pixels, Raster, Sample, ensure, north_up};
use crate::import::number::Decimal;

/// Titles count too.
const MAX_HEADER_LINES: usize = 64;

/// Lines of a name and a value, both in lower case, with the line's number.
pub(super) struct Header(HashMap<String, (String, u64)>);

impl Header {
    /// Stops at the first line of numbers.
    pub(super) fn read(lines: &mut Lines) -> Outcome<Self> {
        let mut fields = HashMap::new();
        for _ in 0..MAX_HEADER_LINES {
            if !lines.advance()? {
                break;
            }
            let line =
                String::from_utf8_lossy(&lines.line()[..lines.line().len().min(200)]).to_ascii_lowercase();
            let parts = |c: char| u8::try_from(c).is_ok_and(is_filler) || ",=:\u{a0}".contains(c);
            let line = line.trim_matches(parts);
            let (name, value) = line.split_once(parts).unwrap_or((line, ""));
            if text::number(name.as_bytes()).is_none() {
                fields.insert(name.to_owned(), (value.trim_matches(parts).to_owned(), lines.number()));
            } else if fields.contains_key("ncols") {
                break;
            }
        }
        Ok(Self(fields))
    }

    pub(super) fn word(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|(value, _)| value.as_str())
    }

    pub(super) fn number(&self, name: &str) -> Outcome<Option<f64>> {
        let parse = |(value, line): &(String, u64)| {
            text::number(value.as_bytes()).ok_or_else(|| text::not_a_number(value.as_bytes(), *line))
        };
        Ok(self.0.get(name).map(parse).transpose()?)
    }

    /// The value of the first of these names that is there.
    fn either(&self, names: &[&str]) -> Outcome<Option<f64>> {
        names.iter().find_map(|name| self.number(name).transpose()).transpose()
    }

    fn required(&self, names: &[&str]) -> Outcome<f64> {
        Ok(self.either(names)?.ok_or_else(|| format!("the header has no {}", names[0]))?)
    }

    pub(super) fn size(&self) -> Outcome<[u64; 2]> {
        let size = [self.required(&["ncols"])?, self.required(&["nrows"])?];
        ensure!(size.iter().all(|side| side.fract() == 0.0), "ncols and nrows must be whole numbers");
        Ok(size.map(|side| side as u64))
    }

    pub(super) fn nodata(&self) -> Outcome<Option<f64>> {
        self.either(&["nodata_value", "nodata"])
    }

    pub(super) fn to_ground(&self) -> Outcome<DAffine2> {
        let cell = DVec2::new(
            self.required(&["cellsize", "dx", "xdim"])?,
            self.required(&["cellsize", "dy", "ydim"])?,
        );
        ensure!(cell.min_element() > 0.0, "the cell size must be above zero");
        let west = match self.either(&["xllcenter", "xllcentre", "ulxmap"])? {
            Some(x) => x,
            None => self.required(&["xllcorner"])? + cell.x / 2.0,
        };
        let height = (self.size()?[1] as f64 - 1.0) * cell.y;
        let north = match (self.number("ulymap")?, self.either(&["yllcenter", "yllcentre"])?) {
            (Some(y), _) => y,
            (_, Some(y)) => y + height,
            _ => self.required(&["yllcorner"])? + cell.y / 2.0 + height,
        };
        Ok(north_up(DVec2::new(west, north), cell))
    }
}

pub(super) fn has_header(path: &Path) -> Outcome<bool> {
    let header = Header::read(&mut Lines::open(path)?)?;
    Ok(["ncols", "nrows", "cellsize"].iter().any(|name| header.word(name).is_some()))
}

struct Grid {
    path: PathBuf,
    size: [u64; 2],
    decimal: Option<Decimal>,
}

pub(super) fn open(path: &Path, decimal: Option<Decimal>, cache: &Arc<Cache>) -> Outcome<Raster> {
    let header = Header::read(&mut Lines::open(path)?)?;
    let size @ [columns, rows] = header.size()?;
    let layout = Layout::whole(size, Sample::F32, 1)?;
    let len = path.metadata()?.len();
    ensure!(
        columns * rows <= len / 2,
        "the header claims {columns} x {rows} values, which {len} bytes cannot hold"
    );
    let nodata = header.nodata()?;
    let metadata = Metadata { to_ground: Some(header.to_ground()?), nodata, ..Metadata::default() };
    Ok(Raster::gray(Pixels::coded(layout, Grid { path: path.to_owned(), size, decimal }, cache), metadata))
}

/// The numbers after the header, wherever the lines break.
struct Values {
    lines: Lines,
    /// The position in the current line.
    at: usize,
    comma_separated: bool,
    numbers: Numbers,
}

impl Values {
    fn open(path: &Path, numbers: Numbers) -> Outcome<Self> {
        let mut lines = Lines::open(path)?;
        Header::read(&mut lines)?;
        Ok(Self { comma_separated: text::is_comma_separated(lines.line()), lines, at: 0, numbers })
    }

    #[inline]
    fn parts(&self, byte: u8) -> bool {
        is_filler(byte) || (self.comma_separated && byte == b',')
    }

    /// Moves to the start of the next value, if there is one.
    #[inline]
    fn advance(&mut self) -> Outcome<bool> {
        loop {
            if let Some(skipped) = self.lines.line()[self.at..].iter().position(|&byte| !self.parts(byte)) {
                self.at += skipped;
                return Ok(true);
            }
            self.at = 0;
            if !self.lines.advance()? {
                return Ok(false);
            }
        }
    }

    /// Moves past the value that starts here.
    fn word(&mut self) -> &[u8] {
        let rest = &self.lines.line()[self.at..];
        let word = rest.split(|&byte| self.parts(byte)).next().unwrap_or_default();
        self.at += word.len();
        word
    }

    #[inline]
    fn next(&mut self) -> Outcome<Option<f32>> {
        if !self.advance()? {
            return Ok(None);
        }
        let (rest, numbers, line) = (&self.lines.line()[self.at..], self.numbers, self.lines.number());
        if numbers.are_plain()
            && let Ok((value, len)) = fast_float2::parse_partial::<f32, _>(rest)
            && rest.get(len).is_none_or(|&byte| self.parts(byte))
        {
            self.at += len;
            return Ok(Some(value));
        }
        Ok(Some(numbers.read(self.word(), true, line)? as f32))
    }
}

impl Decoder for Grid {
    fn decode(&self, _: usize, out: &mut Sink) -> Outcome {
        let mut numbers = Numbers::new(self.decimal);
        let mut ahead = Values::open(&self.path, numbers)?;
        for _ in 0..Numbers::MOST_LEARNT {
            if !ahead.advance()? || numbers.learn(ahead.word(), true) {
                break;
            }
        }
        let mut values = Values::open(&self.path, numbers)?;
        let ([columns, rows], mut count) = (self.size, 0_u64);
        out.by_rows(|samples| {
            for sample in samples.as_chunks_mut().0 {
                let Some(value) = values.next()? else {
                    return Err(format!("it ends after {count} of its {columns} x {rows} values").into());
                };
                *sample = value.to_ne_bytes();
                count += 1;
            }
            Ok(())
        })?;
        ensure!(
            values.next()?.is_none(),
            "line {}: there are more than the header's {columns} x {rows} values",
            values.lines.number()
        );
        Ok(())
    }
}
