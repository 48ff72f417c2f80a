//! Files that GDAL wrote, against what GDAL reads from them.

use std::process::Command;

use super::*;

fn translate(options: &str, from: &Path, to: &Path) {
    let status =
        Command::new("gdal_translate").arg("-q").args(options.split_whitespace()).args([from, to]).status();
    assert!(status.unwrap().success(), "{options}");
}

#[test]
#[ignore = "needs gdal_translate"]
fn what_gdal_writes_reads_as_gdal_reads_it() {
    let folder = Folder::new();
    let tiff = Tiff::new([600, 70]).at([5e5, 4e6], 2.0).projected(32631).nodata("7");
    let source = folder.write("source.tif", hilly(&tiff));
    let cases = [
        ("tif", "-co COMPRESS=LERC -co MAX_Z_ERROR=0.3 -co TILED=YES"),
        ("tif", "-co COMPRESS=LERC_ZSTD -ot Int16 -co ENDIANNESS=BIG"),
        ("tif", "-co COMPRESS=LERC_DEFLATE -ot Float64 -b 1 -b 1"),
        ("tif", "-co COMPRESS=LZMA -ot UInt32"),
        ("tif", "-co COMPRESS=PACKBITS -ot Byte -co NBITS=7"),
        ("tif", "-co COMPRESS=LZW -ot UInt16 -co NBITS=12 -co TILED=YES"),
        ("tif", "-co COMPRESS=DEFLATE -co NBITS=16 -co PREDICTOR=3"),
        ("tif", "-co COMPRESS=ZSTD -co PREDICTOR=3 -co BIGTIFF=YES -a_scale 0.5 -a_offset 9"),
        ("tif", "-of COG -co BLOCKSIZE=128 -mo AREA_OR_POINT=Point"),
        ("tif", "-co COMPRESS=JPEG -ot Byte -a_nodata none"),
        ("tif", "-co COMPRESS=JPEG -ot Byte -a_nodata none -b 1 -b 1 -b 1 -co PHOTOMETRIC=YCBCR"),
        ("tif", "-co COMPRESS=WEBP -ot Byte -a_nodata none -b 1 -b 1 -b 1 -co WEBP_LOSSLESS=YES"),
        ("tif", "-co PROFILE=BASELINE -co TFW=YES"),
        ("png", "-ot UInt16"),
        ("jpg", "-ot Byte -a_nodata none"),
        ("asc", ""),
        ("bil", "-of EHdr -ot Int16"),
    ];
    for (index, (extension, options)) in cases.into_iter().enumerate() {
        let [path, plain] = [format!("{index}.{extension}"), format!("{index}-plain.tif")]
            .map(|name| folder.0.path().join(name));
        translate(options, &source, &path);
        translate("-b 1 -ot Float64 -unscale -mo AREA_OR_POINT=Area", &path, &plain);
        let [ours, theirs] = [path, plain].map(|path| read(&[path], &ReadOptions::default()).unwrap());
        // Decoders of JPEG may round differently.
        let slack = if extension == "jpg" || options.contains("JPEG") { 1.0 } else { 0.0 };
        let differs = |(a, b): &(&f32, &f32)| a.is_nan() != b.is_nan() || (*a - *b).abs() > slack;
        assert_eq!(ours.heights().iter().zip(theirs.heights()).find(differs), None, "{options}");
        assert_place(&ours, [0, 0], [500_001.0, 3_999_999.0]);
        let [ours, theirs] = [&ours, &theirs].map(|map| map.frame().placement().crs.as_ref().unwrap());
        assert!(crate::crs::System::agree(ours, theirs), "{ours:?}");
    }
}
