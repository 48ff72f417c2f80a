use std::fs;
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use quadrel::terrain::detail::stored::{CoarseSource, NodeShape};
use quadrel::terrain::detail::{SelectOptions, Selection, StreamOptions, Streamer};
use quadrel::terrain::{TileHeights, TileId};
use quadrel::{Axis, Camera, Lens};

use super::super::bytes::Number;
use super::super::header::Header;
use super::super::index::{Entry, Index, Page, page_of};
use super::super::store::Block;
use super::*;

/// Has every kind of block: smooth, terraced, corrected and level tiles, a void one, coarse nodes
/// on two pages, and imagery.
fn specimen() -> Formula<impl Fn(u32, u32) -> f32 + Send + Sync> {
    formula(4200, 7, |column, row| match column {
        0..=256 if (column * 3 + row) % 61 == 0 => f32::NAN,
        0..=256 => hills(column, row) * 3.0,
        257..=512 => (column / 50 * (row / 4 + 1)) as f32,
        513..=540 => hills(column, row) / (column - 500) as f32 - 1.0,
        4096.. => 2.5,
        _ => f32::NAN,
    })
}

const SPECIMEN_IMAGERY: Stripes = Stripes { finest_level: 12, east: 100 };

/// The specimen, as the first version of the format was written. It must always be read,
/// and pass its check: if coarse nodes come to be made otherwise, the check must still know these.
static VERSION_1: LazyLock<Vec<u8>> =
    LazyLock::new(|| fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/src/qdl/tests/version-1.qdl")).unwrap());

#[test]
fn a_file_of_version_1_is_read() {
    let file = open(&VERSION_1).unwrap();
    assert!(samples(&file.heights()).unwrap() == samples(&specimen()).unwrap());
    let report = verify_against(&file, &specimen()).unwrap();
    assert_eq!((report.tiles, report.coarse_nodes, report.image_patches), (5, 10, 2));
    let node = NodeId { level: 12, column: 0, row: 0 };
    assert!(file.imagery().unwrap().patch(node).unwrap() == SPECIMEN_IMAGERY.patch(node).unwrap());
}

#[test]
fn a_file_cut_at_any_length_is_refused() {
    assert_refused(open(&[]), "world.qdl: the file is empty");
    for len in 1..VERSION_1.len() {
        assert_refused(open(&VERSION_1[..len]), "cut short");
    }
    assert_refused(open(&[&VERSION_1[..], &[0]].concat()), "has grown");
    assert_refused(open(b"II*\0 and the rest of a TIFF file"), "not a .qdl terrain file");
}

#[test]
fn a_flipped_bit_anywhere_fails_the_check_and_changes_no_height() {
    let wanted = samples(&specimen()).unwrap();
    let options = VerifyOptions { memory_bytes: 1, ..VerifyOptions::default() };
    let blocks = blocks(&open(&VERSION_1).unwrap());
    // A checksum covers its block evenly, so a block's middle needs only a sample.
    let is_tried = |&at: &usize| {
        let inside = |block: &Block| {
            (block.offset + 2..block.offset + u64::from(block.len) - 2).contains(&(at as u64))
        };
        at % 37 == 0 || !blocks.iter().any(inside)
    };
    for at in (0..VERSION_1.len()).filter(is_tried) {
        let mut bytes = VERSION_1.clone();
        bytes[at] ^= 1 << (at % 8);
        let Ok(file) = open(&bytes) else { continue };
        assert_refused(file.verify(&options), "checksum");
        assert!(samples(&file.heights()).map_or(true, |read| read == wanted), "at byte {at}");
    }
}

/// Every block, each before the page that points to it.
fn blocks(file: &TerrainFile) -> Vec<Block> {
    fn collect(index: &Index, id: NodeId, block: Block, blocks: &mut Vec<Block>) {
        for (node, entry) in &index.page(id).unwrap().0 {
            blocks.extend(entry.content.present());
            entry.page.present().inspect(|&below| collect(index, *node, below, blocks));
        }
        blocks.push(block);
    }
    let mut blocks = Vec::new();
    for index in [&file.0.terrain].into_iter().chain(file.0.imagery.as_ref().map(|imagery| &imagery.0)) {
        collect(index, page_of(index.layer.root()), index.layer.top_page, &mut blocks);
    }
    blocks
}

/// Makes the checksums of a changed copy of a file right again.
struct Mender {
    /// Each block, and where the pointer to it is.
    blocks: Vec<(Block, usize)>,
    header_len: usize,
}

impl Mender {
    fn new(sound: &[u8]) -> Self {
        let file = open(sound).unwrap();
        let find = |block: Block| {
            let mut pointer = Vec::new();
            block.put(&mut pointer);
            (block, sound.windows(16).position(|window| window == pointer).unwrap())
        };
        Self {
            blocks: blocks(&file).into_iter().map(find).collect(),
            header_len: file.0.terrain.store.header.len(),
        }
    }

    fn mend(&self, bytes: &mut [u8]) {
        let header = (Block { len: self.header_len as u32 - 4, ..Block::default() }, self.header_len - 16);
        for &(block, pointer) in self.blocks.iter().chain([&header]) {
            let checksum = crc32fast::hash(&bytes[block.offset as usize..][..block.len as usize]);
            bytes[pointer + 12..][..4].copy_from_slice(&checksum.to_le_bytes());
        }
    }
}

/// Uses a file in each way that parses some of it. None may panic, hang or take much memory.
fn exercise(file: &TerrainFile, thoroughly: bool) -> Result<()> {
    let _ = (file.statistics(), file.heights().is_void(Window::whole(file.frame())));
    if thoroughly {
        let terrain = Arc::new(file.terrain(64 << 20)?);
        let _ = terrain.height_at(DVec2::new(3000.0, 20.0));
        let lens = Lens::Perspective { fov_degrees: 90.0 };
        let camera = Camera::new([2e3, 30.0, 9e3].into(), [2e4, 40.0, 0.0].into(), Axis::Z, lens, [64, 48])?;
        let options = StreamOptions { imagery: file.imagery(), ..StreamOptions::default() };
        if let Ok(mut streamer) = Streamer::new(terrain, &options) {
            let _ = streamer.finish(&[camera], &SelectOptions::default(), &mut Selection::default());
        }
    }
    file.verify(&VerifyOptions { memory_bytes: 1, ..VerifyOptions::default() }).map(drop)
}

#[test]
fn fuzzing_behind_the_checksums_finds_no_panic() {
    let setting =
        |name: &str, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut rng = Rng::with_seed(setting("QUADREL_FUZZ_SEED", 1));
    let (mender, cases) = (Mender::new(&VERSION_1), setting("QUADREL_FUZZ_CASES", 600));
    let mut past_checksums = 0;
    for case in 0..cases {
        let mut bytes = VERSION_1.clone();
        let header = Block { len: mender.header_len as u32, ..Block::default() };
        let block = mender.blocks.get(rng.usize(..mender.blocks.len() + 4)).map_or(header, |found| found.0);
        for _ in 0..rng.usize(1..=3) {
            // Counts and kinds are at the start of a block.
            let reach = (block.len as usize >> rng.usize(..4)).max(1);
            let at = block.offset as usize + rng.usize(..reach);
            match rng.u8(..4) {
                0 => bytes[at] ^= 1 << rng.u8(..8),
                1 => bytes[at] = bytes[at].wrapping_add([1, 255][rng.usize(..2)]),
                2 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = [0, 255][case as usize % 2]),
                _ => bytes[at] = rng.u8(..),
            }
        }
        mender.mend(&mut bytes);
        let outcome = open(&bytes).and_then(|file| exercise(&file, case % 4 == 0));
        past_checksums += u64::from(outcome.is_err_and(|error| !error.to_string().contains("checksum")));
    }
    assert!(past_checksums > cases / 2, "{past_checksums}");
}

#[test]
fn a_newer_version_or_an_essential_layer_asks_for_a_newer_reader() {
    let mender = Mender::new(&VERSION_1);
    let changed = |at: usize, value: u32| {
        let mut bytes = VERSION_1.clone();
        bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
        mender.mend(&mut bytes);
        open(&bytes)
    };
    assert_refused(changed(8, 2), "version 2, and this quadrel reads version 1");
    let imagery_kind = mender.header_len - 4 - 32;
    assert_refused(changed(imagery_kind, 1 << 31 | 7), "needs a newer quadrel");
    // A layer that may be ignored is, but its bytes are still checked.
    let file = changed(imagery_kind, 7).unwrap();
    assert!(file.imagery().is_none());
    verify_against(&file, &specimen()).unwrap();
}

#[test]
fn a_length_is_checked_before_anything_is_allocated() {
    let mender = Mender::new(&VERSION_1);
    for (_, pointer) in &mender.blocks {
        let mut bytes = VERSION_1.clone();
        bytes[pointer + 8..][..4].fill(255);
        mender.mend(&mut bytes);
        assert_refused(open(&bytes).and_then(|file| file.verify(&VerifyOptions::default())), "is damaged");
    }
}

/// The file as a faulty writer would have made it: one page, with a change to the header, to the
/// entries or to the contents, and every checksum right.
fn miswritten(
    change: impl Fn(&TerrainFile, &mut Header, NodeId, &mut Entry, &mut Vec<u8>),
) -> Result<VerifyReport> {
    let file = build_temporary(&formula(600, 300, hills), &BuildOptions::default())?;
    let (mut header, index) = (file.0.header.clone(), &file.0.terrain);
    let mut writer = store::Writer::temporary()?;
    writer.append(&header.to_bytes())?;
    let mut page = Page(index.page(page_of(index.layer.root()))?.0.clone());
    for (node, entry) in &mut page.0 {
        let mut bytes = index.store.read(entry.content, &"a block")?;
        change(&file, &mut header, *node, entry, &mut bytes);
        entry.content = if bytes.is_empty() { Block::default() } else { writer.append(&bytes)? };
    }
    header.terrain.top_page = page.write(&mut writer)?;
    writer.append(&vec![0; (header.file_len - file.bytes()) as usize])?;
    header.file_len = writer.len;
    writer.write_at(0, &header.to_bytes())?;
    // On one thread, so that the same fault is always found first.
    TerrainFile::from_store(writer.store()?)?
        .verify(&VerifyOptions { memory_bytes: 1, ..VerifyOptions::default() })
}

#[test]
fn the_check_finds_what_a_faulty_writer_would_do() {
    miswritten(|_, _, _, _, _| {}).unwrap();
    assert_refused(miswritten(|_, header, _, _, _| header.file_len += 1), "no checksum covers");
    assert_refused(miswritten(|_, header, _, _, _| header.sum += 1e3), "statistics");
    assert_refused(
        miswritten(|_, _, node, entry, _| entry.range[1] += f32::from(node.level == 9)),
        "its range",
    );
    assert_refused(miswritten(|_, _, _, entry, _| entry.range[1] += 1.0), "not those that the index states");
    let tear = |file: &TerrainFile, _: &mut Header, node: NodeId, _: &mut Entry, bytes: &mut Vec<u8>| {
        let id = TileId { column: 1, row: 0 };
        if node == id.into() {
            let mut heights: Box<TileHeights> = tile::blank();
            file.read_tile(id, &mut heights).unwrap();
            heights[33][0] += 1.0;
            *bytes = tile::encode(tile::shape(id, file.frame()), &heights, None);
        }
    };
    assert_refused(miswritten(tear), "its west edge differs");
}

/// The file with a change to each of its coarse meshes.
fn remeshed(change: impl Fn(&TerrainFile, NodeId, &mut NodeShape)) -> Result<VerifyReport> {
    miswritten(|file, _, node, _, bytes| {
        if let Some(mut content) = file.coarse_node(node).unwrap() {
            change(file, node, &mut content.mesh);
            *bytes = coarse::encode(&content);
        }
    })
}

#[test]
fn any_mesh_passes_whose_errors_are_true() {
    remeshed(|_, _, mesh| mesh.errors.iter_mut().for_each(|error| *error *= 1.01)).unwrap();
    // Only the cuts from the sixth on, which no builder of ours would store.
    remeshed(|_, _, mesh| {
        mesh.errors.drain(..5);
        mesh.splits.iter_mut().filter(|cuts| **cuts > 0).for_each(|cuts| *cuts = (*cuts).max(6) - 5);
        mesh.errors.fill(1e6);
    })
    .unwrap();
    let two_triangles = |error: f32| {
        remeshed(move |_, _, mesh| {
            *mesh = NodeShape { errors: vec![error], splits: vec![0], heights: mesh.heights[..4].to_vec() };
        })
    };
    // They have corners outside the grid, so they leave out surface; the root's hypotenuse is 14,482 m.
    two_triangles(14_500.0).unwrap();
    assert_refused(two_triangles(14_400.0), "than its errors state");
}

#[test]
fn a_false_mesh_is_found() {
    for cut in [0, 3, 9] {
        let understated = |_: &TerrainFile, node: NodeId, mesh: &mut NodeShape| {
            let error = mesh.errors[cut] * if node.level == 9 { 0.9 } else { 1.0 };
            mesh.errors[..=cut].iter_mut().for_each(|other| *other = other.min(error));
        };
        assert_refused(remeshed(understated), "than its errors state");
    }
    assert_refused(remeshed(|_, _, mesh| mesh.heights[0] += 0.001), "off the surface");
    assert_refused(remeshed(|_, _, mesh| mesh.heights[2] = 1.0), "outside the grid");
    assert_refused(remeshed(|_, _, mesh| mesh.splits[0] = 1), "crack");
    assert_refused(remeshed(|_, _, mesh| mesh.splits.push(0)), "do not fit");
    assert_refused(miswritten(|_, _, node, _, bytes| bytes.retain(|_| node.level != 9)), "missing");
}

#[test]
fn a_difference_from_the_source_is_named() {
    let file = build_temporary(&formula(600, 300, hills), &BuildOptions::default()).unwrap();
    let with = |height: f32| {
        formula(
            600,
            300,
            move |column, row| if [column, row] == [456, 290] { height } else { hills(column, row) },
        )
    };
    assert_refused(verify_against(&file, &with(-1.5)), "at column 456, row 290 it has");
    assert_refused(verify_against(&file, &with(f32::NAN)), "the source has a hole");
}

#[test]
fn another_kind_of_file_is_not_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("survey.tif");
    fs::write(&path, "heights").unwrap();
    assert_refused(build(&formula(9, 9, hills), &path, &BuildOptions::default()), "not replaced");
    assert_eq!(fs::read(&path).unwrap(), b"heights");
}

#[test]
fn a_file_overwritten_in_place_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("world.qdl");
    for other in [formula(700, 300, holed), formula(20, 20, holed)] {
        build(&formula(600, 300, hills), &path, &BuildOptions::default()).unwrap();
        let file = TerrainFile::open(&path).unwrap();
        fs::write(&path, bytes_of(&other, &BuildOptions::default())).unwrap();
        assert_refused(samples(&file.heights()), "has changed since it was opened");
    }
    assert_refused(TerrainFile::open(folder.path()), "regular file");
}
