//! `EXT_meshopt_compression` and `KHR_meshopt_compression`.

use bytemuck::cast_slice_mut;
use meshopt::ffi;

use super::document::Meshopt;
use crate::import::model::Parsed;

/// The bytes of a compressed buffer view, whose size has been checked against the file's.
pub(super) fn decode(packed: &[u8], view: &Meshopt) -> Parsed<Vec<u8>> {
    let Meshopt { count, byte_stride: stride, ref mode, .. } = *view;
    let decoder = match (&mode[..], stride) {
        ("ATTRIBUTES", 4..=256) if stride % 4 == 0 => ffi::meshopt_decodeVertexBuffer,
        ("TRIANGLES", 2 | 4) if count % 3 == 0 => ffi::meshopt_decodeIndexBuffer,
        ("INDICES", 2 | 4) => ffi::meshopt_decodeIndexSequence,
        _ => {
            return Err(format!(
                "the meshopt mode {mode:?} is not supported for {count} rows of {stride} bytes"
            ));
        }
    };
    let length =
        count.checked_mul(stride).filter(|_| !packed.is_empty()).ok_or("its meshopt data is missing")?;
    let mut words: Vec<u32> = bytemuck::try_zeroed_vec(length.div_ceil(4))
        .map_err(|()| format!("there is no memory for its {length} bytes"))?;
    // The crate's safe decoder takes the stride as a type, and here it comes from the file.
    // SAFETY: `words` is aligned for either size of index and holds `count` rows of `stride` bytes. The
    // stride and count are those that each decoder allows, and the decoders accept untrusted input.
    if unsafe { decoder(words.as_mut_ptr().cast(), count, stride, packed.as_ptr(), packed.len()) } != 0 {
        return Err("its meshopt data is damaged".into());
    }
    match (view.filter.as_deref().unwrap_or("NONE"), stride) {
        ("NONE", _) => {}
        ("OCTAHEDRAL", 4) => meshopt::decode_filter_oct::<i8>(cast_slice_mut(&mut words)),
        ("OCTAHEDRAL", 8) => meshopt::decode_filter_oct::<i16>(cast_slice_mut(&mut words)),
        ("QUATERNION", 8) => meshopt::decode_filter_quat(cast_slice_mut(&mut words)),
        ("EXPONENTIAL", 4..) => meshopt::decode_filter_exp::<1>(cast_slice_mut(&mut words)),
        ("COLOR", 4) => meshopt::decode_filter_color::<i8>(cast_slice_mut(&mut words)),
        ("COLOR", 8) => meshopt::decode_filter_color::<i16>(cast_slice_mut(&mut words)),
        (filter, _) => {
            return Err(format!("the meshopt filter {filter:?} is not supported for rows of {stride} bytes"));
        }
    }
    Ok(bytemuck::cast_slice(&words)[..length].to_vec())
}
