//! Small files in place of those that the manual names, chosen by their extension.
//!
//! Every heightmap is the same ground in UTM zone 31N, from 380000, 4700000 to 392800, 4712800. Every
//! mesh is the same flat yard with a tower, from 0, 0 to 400, 400 with z up (y in a GLB).

use std::fs;
use std::sync::LazyLock;

use quadrel::mesh::Image;
use quadrel::picture::Picture;

use crate::Folder;

const SIDE: u32 = 129;
const CELL_M: u32 = 100;
const POINTS: &str = "x,y,z,dx,dy,dz,to_x,to_y,to_z,min_x,min_y,max_x,max_y\n\
    385000,4705000,900,1,0,-1,386000,4706000,900,381000,4701000,382000,4702000\n\
    50,50,2,1,1,0,300,300,2,0,0,100,100\n";
const YARD: &str = "v 0 0 0\nv 400 0 0\nv 400 400 0\nv 0 400 0\nv 190 190 0\nv 210 190 0\nv 200 210 0\n\
    v 200 200 30\nf 1 2 3 4\nf 5 6 8\nf 6 7 8\nf 7 5 8\n";

/// The bytes for each extension, with those of the side files that place a TIFF.
static ORIGINALS: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
    let folder = Folder::new();
    let height =
        |at: u32| 500.0 + 300.0 * ((at % SIDE) as f32 / 9.0).sin() * ((at / SIDE) as f32 / 14.0).cos();
    let depths = Vec::from_iter((0..SIDE * SIDE).map(height));
    let pixels = depths.iter().map(|&height| [(height / 4.0) as u8; 4]).collect();
    let picture = Picture { image: Image { columns: SIDE, rows: SIDE, pixels }, depths };
    let create = |name| fs::File::create(folder.path(name)).unwrap();
    quadrel_io::export::write_depths(create("a.tif"), &picture).unwrap();
    quadrel_io::export::write_png(create("a.png"), &picture.image).unwrap();
    folder
        .write("a.tfw", format!("{CELL_M}\n0\n0\n-{CELL_M}\n380000\n{}\n", 4_700_000 + (SIDE - 1) * CELL_M));
    folder.write("a.prj", "EPSG:32631");
    folder.write("a.csv", POINTS);
    folder.write("a.obj", YARD);
    folder.run("build a.tif -o a.qdl", 0);
    for extension in ["glb", "ply", "stl"] {
        folder.run(&format!("export a.obj -o a.{extension}"), 0);
    }
    let extensions = ["tif", "tfw", "prj", "png", "csv", "obj", "qdl", "glb", "ply", "stl"];
    extensions.map(|extension| (extension, fs::read(folder.path(&format!("a.{extension}"))).unwrap())).into()
});

/// A folder with a file for each word of `text` that has a known extension, and with a heightmap in each
/// `word/`. Outputs are left for the commands to make.
pub fn for_text(text: &str) -> Folder {
    let (folder, words) = (Folder::new(), Vec::from_iter(text.split_whitespace()));
    let outputs =
        Vec::from_iter(words.windows(2).filter(|pair| ["-o", ">"].contains(&pair[0])).map(|pair| pair[1]));
    for &word in &words {
        if outputs.contains(&word) || word.starts_with('/') || word.contains("..") {
            continue;
        }
        let name = if word.ends_with('/') { format!("{word}a.tif") } else { word.into() };
        let Some((stem, wanted)) = name.rsplit_once('.') else { continue };
        for (extension, bytes) in ORIGINALS.iter() {
            if *extension == wanted || wanted == "tif" && ["tfw", "prj"].contains(extension) {
                folder.write(&format!("{stem}.{extension}"), bytes);
            }
        }
    }
    folder
}
