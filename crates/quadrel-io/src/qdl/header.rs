//! The first bytes of a file: its version, and the layers that it holds.

use quadrel::Frame;
use quadrel::glam::DAffine2;
use quadrel::terrain::{Crs, GroundUnit, NodeId, Placement, Window};

use super::bytes::{Malformed, Number, Parsed, Reader, ensure, put_counted};
use super::store::{Block, Store};
use crate::error::InFile;
use crate::{Error, Result};

/// As PNG's, it breaks if line ends or the eighth bit are tampered with.
pub(super) const MAGIC: [u8; 8] = *b"\x89QDL\r\n\x1a\n";
const VERSION: u32 = 1;
/// The magic, the version and the two lengths, which every version starts with.
const PRELUDE_BYTES: usize = 24;
const MAX_HEADER_BYTES: usize = 1 << 20;

const TERRAIN: u32 = 1;
const IMAGERY: u32 = 2;
/// Set in the kind of a layer that a reader may not ignore.
const ESSENTIAL: u32 = 1 << 31;

/// An index, and through it some blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Layer {
    pub root_level: u32,
    pub finest_level: u32,
    pub top_page: Block,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Header {
    pub file_len: u64,
    pub frame: Frame,
    pub source_error: f64,
    /// The number of samples that are not holes, and their sum.
    pub count: u64,
    pub sum: f64,
    pub terrain: Layer,
    pub imagery: Option<Layer>,
    /// Layers of kinds that came after this code.
    pub unknown: Vec<Layer>,
}

impl Header {
    /// Its length depends only on the frame and on whether there is imagery.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut description = Vec::new();
        put_frame(&self.frame, &mut description);
        self.source_error.put(&mut description);
        self.count.put(&mut description);
        self.sum.put(&mut description);

        let mut layers = Vec::new();
        let imagery = self.imagery.map(|layer| (IMAGERY, layer, &[][..]));
        for (kind, layer, description) in
            [(TERRAIN, self.terrain, &description[..])].into_iter().chain(imagery)
        {
            [kind, layer.root_level, layer.finest_level].put(&mut layers);
            layer.top_page.put(&mut layers);
            put_counted(description, &mut layers);
        }
        let mut bytes = MAGIC.to_vec();
        [VERSION, (PRELUDE_BYTES + layers.len() + 4) as u32].put(&mut bytes);
        self.file_len.put(&mut bytes);
        bytes.extend(layers);
        crc32fast::hash(&bytes).put(&mut bytes);
        bytes
    }

    /// Also leaves the header's bytes in the store.
    pub fn read(store: &mut Store) -> Result<Self> {
        let start = |len: usize| -> Result<Vec<u8>> {
            let mut bytes = vec![0; store.len.min(len as u64) as usize];
            store.medium.fill(0, &mut bytes).in_file(&store.name)?;
            Ok(bytes)
        };
        let refuse = |problem: String| Err(Error::file(&store.name, problem));
        let damage = |problem| store.damage(&"the header", problem);
        let prelude = Prelude::parse(&start(PRELUDE_BYTES)?).in_file(&store.name)?;
        if !(PRELUDE_BYTES + 4..=MAX_HEADER_BYTES).contains(&prelude.header_len) {
            return Err(damage(Malformed("its length is impossible")));
        }
        let bytes = start(prelude.header_len)?;
        if bytes.len() < prelude.header_len {
            return refuse(format!("the file is cut short: it ends in its header, at byte {}", store.len));
        }
        let (covered, checksum) = bytes.split_at(bytes.len() - 4);
        ensure(crc32fast::hash(covered).to_le_bytes() == checksum, "its checksum is wrong")
            .map_err(damage)?;
        if prelude.version != VERSION {
            let version = prelude.version;
            return refuse(format!(
                "it is of version {version}, and this quadrel reads version {VERSION}: update it"
            ));
        }
        if prelude.file_len != store.len {
            let state = if store.len < prelude.file_len { "is cut short" } else { "has grown" };
            return refuse(format!("the file {state}: it has {} bytes, not {}", store.len, prelude.file_len));
        }
        let layers = layers(Reader(&covered[PRELUDE_BYTES..])).map_err(damage)?;
        if let Some((kind, ..)) = layers.iter().find(|(kind, ..)| kind & ESSENTIAL != 0) {
            return refuse(format!("it needs a newer quadrel, which knows layers of kind {kind:#x}"));
        }
        let header = Self::from_layers(prelude.file_len, &layers).map_err(damage)?;
        store.header = bytes;
        Ok(header)
    }

    fn from_layers(file_len: u64, layers: &[(u32, Layer, &[u8])]) -> Parsed<Self> {
        let of_kind = |wanted: u32| {
            let mut found = layers.iter().filter(|(kind, ..)| *kind == wanted);
            let first = found.next();
            ensure(found.next().is_none(), "it has a layer twice").map(|()| first)
        };
        let &(_, terrain, description) = of_kind(TERRAIN)?.ok_or(Malformed("it has no terrain"))?;
        let imagery = of_kind(IMAGERY)?.map(|layer| layer.1);
        let unknown = layers.iter().filter(|(kind, ..)| ![TERRAIN, IMAGERY].contains(kind));

        // Later writers may add to a description, so what is left of it is no fault.
        let mut reader = Reader(description);
        let frame = get_frame(&mut reader)?;
        let (source_error, count, sum): (f64, u64, f64) = (reader.get()?, reader.get()?, reader.get()?);
        ensure(source_error.is_finite() && source_error >= 0.0, "its error bound is impossible")?;
        ensure(count <= Window::whole(&frame).samples() && sum.is_finite(), "its statistics are impossible")?;
        let root_level = NodeId::root(&frame).level;
        let fits = terrain.finest_level == NodeId::TILE_LEVEL
            && imagery.iter().chain([&terrain]).all(|layer| layer.root_level == root_level);
        ensure(fits, "its levels do not fit its size")?;
        let unknown = unknown.map(|layer| layer.1).collect();
        Ok(Self { file_len, frame, source_error, count, sum, terrain, imagery, unknown })
    }
}

pub(super) struct Prelude {
    version: u32,
    header_len: usize,
    pub file_len: u64,
}

impl Prelude {
    /// Takes the first bytes of a file, or all that it has.
    pub fn parse(bytes: &[u8]) -> Parsed<Self> {
        ensure(!bytes.is_empty(), "the file is empty")?;
        let (magic, rest) = bytes.split_at(bytes.len().min(MAGIC.len()));
        ensure(MAGIC.starts_with(magic), "it is not a .qdl terrain file")?;
        let mut reader = Reader(rest);
        let mut read = || {
            Ok(Self {
                version: reader.get()?,
                header_len: reader.get::<u32>()? as usize,
                file_len: reader.get()?,
            })
        };
        read().map_err(|_: Malformed| Malformed("the file is cut short: it ends in its header"))
    }
}

/// Each layer's kind, index and description.
fn layers(mut reader: Reader<'_>) -> Parsed<Vec<(u32, Layer, &[u8])>> {
    let mut layers = Vec::new();
    while !reader.0.is_empty() {
        let [kind, root_level, finest_level] = reader.get()?;
        ensure(
            finest_level <= root_level && root_level <= Frame::MAX_SIDE.ilog2(),
            "its levels are impossible",
        )?;
        layers.push((kind, Layer { root_level, finest_level, top_page: reader.get()? }, reader.counted()?));
    }
    Ok(layers)
}

const HAS_CRS: u8 = 1;
const HAS_PROJ: u8 = 2;
const ELLIPSOIDAL: u8 = 4;

fn put_frame(frame: &Frame, out: &mut Vec<u8>) {
    let placement = frame.placement();
    [frame.columns(), frame.rows()].put(out);
    placement.grid_to_ground.to_cols_array().put(out);
    let ground_unit_m = match placement.ground_unit {
        GroundUnit::Length { metres } => metres,
        GroundUnit::Degree => 0.0,
    };
    [ground_unit_m, placement.height_unit_m, placement.earth_radius_m.unwrap_or(0.0)].put(out);
    let crs = placement.crs.as_ref();
    let proj = crs.and_then(|crs| crs.proj.as_deref());
    let ellipsoidal = crs.is_some_and(|crs| crs.ellipsoidal_heights);
    let flags = [(HAS_CRS, crs.is_some()), (HAS_PROJ, proj.is_some()), (ELLIPSOIDAL, ellipsoidal)];
    out.push(flags.iter().map(|&(flag, set)| flag * u8::from(set)).sum());
    put_counted(crs.map_or("", |crs| &crs.name).as_bytes(), out);
    put_counted(proj.unwrap_or("").as_bytes(), out);
}

fn get_frame(reader: &mut Reader) -> Parsed<Frame> {
    let [columns, rows] = reader.get()?;
    let grid_to_ground = DAffine2::from_cols_array(&reader.get()?);
    let [metres, height_unit_m, radius]: [f64; 3] = reader.get()?;
    let flags: u8 = reader.get()?;
    let mut text =
        || String::from_utf8(reader.counted()?.to_vec()).or(Err(Malformed("its text is not UTF-8")));
    let (name, proj) = (text()?, text()?);
    let has = |flag: u8| flags & flag != 0;
    let crs = Crs { name, proj: has(HAS_PROJ).then_some(proj), ellipsoidal_heights: has(ELLIPSOIDAL) };
    let placement = Placement {
        grid_to_ground,
        ground_unit: if metres == 0.0 { GroundUnit::Degree } else { GroundUnit::Length { metres } },
        height_unit_m,
        earth_radius_m: (radius != 0.0).then_some(radius),
        crs: has(HAS_CRS).then_some(crs),
    };
    Frame::new(columns, rows, placement).or(Err(Malformed("its size or placement is impossible")))
}
