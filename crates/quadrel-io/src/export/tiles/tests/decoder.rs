//! Reads a quantized-mesh tile, and panics if it is malformed. The `tiles` benchmark includes this file.

use quadrel::glam::{DVec2, DVec3};

/// Steps across a tile.
pub const EDGE: f64 = 32767.0;

pub struct Decoded {
    /// The centre and radius of the bounding sphere.
    pub sphere: (DVec3, f64),
    pub horizon: DVec3,
    pub height_step_m: f64,
    /// Steps east and north, and metres up.
    pub vertices: Vec<DVec3>,
    pub triangles: Vec<[DVec3; 3]>,
    /// The vertices on the west, south, east and north sides.
    pub sides: [Vec<usize>; 4],
    pub normals: Vec<DVec3>,
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn take<const N: usize>(&mut self) -> [u8; N] {
        self.0.split_off(..N).unwrap().try_into().unwrap()
    }

    fn index(&mut self, is_wide: bool) -> usize {
        if is_wide {
            u32::from_le_bytes(self.take()) as usize
        } else {
            u16::from_le_bytes(self.take()).into()
        }
    }

    fn indices(&mut self, each: usize, is_wide: bool) -> Vec<usize> {
        (0..each * self.index(true)).map(|_| self.index(is_wide)).collect()
    }

    fn point(&mut self) -> DVec3 {
        [(); 3].map(|()| f64::from_le_bytes(self.take())).into()
    }
}

pub fn decode(bytes: &[u8]) -> Decoded {
    let mut reader = Reader(&bytes[24..]);
    let [low, high] = [(); 2].map(|()| f64::from(f32::from_le_bytes(reader.take())));
    let (sphere, horizon) = ((reader.point(), f64::from_le_bytes(reader.take())), reader.point());
    let (count, height_step_m) = (reader.index(true), (high - low) / EDGE);
    let mut vertices = vec![DVec3::ZERO; count];
    for axis in 0..3 {
        let mut value = 0;
        for vertex in &mut vertices {
            let code = reader.index(false) as i32;
            value += (code >> 1) ^ -(code & 1);
            assert!((0..=32767).contains(&value));
            vertex[axis] = value.into();
        }
    }
    vertices.iter_mut().for_each(|vertex| vertex.z = low + height_step_m * vertex.z);
    let is_wide = count > 1 << 16;
    reader.0 = &reader.0[2 * usize::from(is_wide && count % 2 == 1)..];
    let mut used = 0;
    let corner = |code: usize| {
        used += usize::from(code == 0);
        vertices[used - code.max(1)]
    };
    let corners: Vec<DVec3> = reader.indices(3, is_wide).into_iter().map(corner).collect();
    let sides = [(); 4].map(|()| reader.indices(1, is_wide));
    assert_eq!((reader.take(), reader.index(true), reader.0.len()), ([1], 2 * count, 2 * count));
    let normal = |_| {
        let flat = DVec2::from(reader.take().map(f64::from)) / 127.5 - 1.0;
        let up = 1.0 - flat.abs().element_sum();
        (flat + flat.signum() * up.min(0.0)).extend(up).normalize()
    };
    let (triangles, normals) = (corners.as_chunks().0.to_vec(), (0..count).map(normal).collect());
    Decoded { sphere, horizon, height_step_m, vertices, triangles, sides, normals }
}
