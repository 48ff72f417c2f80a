//! What the rows of a PLY file's elements mean.

use quadrel::memory::reserve_large;

use super::header::{Element, Type};
use super::values::Values;
use crate::import::model::faces::{Corner, Faces, NO_UV, strip_triangles};
use crate::import::model::{MAX_VERTICES, Parsed, numbers};
use crate::mesh_format::to_byte;

/// What a property is for.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    X,
    Y,
    Z,
    Red,
    Green,
    Blue,
    Alpha,
    U,
    V,
    Texture,
    Indices,
    CornerUvs,
    Other,
}

impl Role {
    fn of(name: &str, is_list: bool) -> Self {
        match (name.trim_start_matches("diffuse_"), is_list) {
            ("x", false) => Self::X,
            ("y", false) => Self::Y,
            ("z", false) => Self::Z,
            ("red" | "r", false) => Self::Red,
            ("green" | "g", false) => Self::Green,
            ("blue" | "b", false) => Self::Blue,
            ("alpha" | "a", false) => Self::Alpha,
            ("s" | "u" | "texture_u" | "texture_s", false) => Self::U,
            ("t" | "v" | "texture_v" | "texture_t", false) => Self::V,
            ("texnumber", false) => Self::Texture,
            ("vertex_indices" | "vertex_index", true) => Self::Indices,
            ("texcoord", true) => Self::CornerUvs,
            _ => Self::Other,
        }
    }
}

/// A face's own colour in sRGB, and its position among the textures; negative for none.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Look {
    pub colour: Option<[u8; 3]>,
    pub texture: i32,
}

#[derive(Default)]
pub(super) struct Rows {
    pub positions: Vec<[f64; 3]>,
    pub colours: Vec<[u8; 4]>,
    pub vertex_uvs: Vec<[f32; 2]>,
    pub faces: Faces,
    pub corner_uvs: Vec<[f32; 2]>,
    /// For each triangle, up to the last one that has any.
    pub looks: Vec<Look>,
}

/// The layout of an element's rows, and the values of the latest.
struct Row {
    layout: Vec<(Role, Option<Type>, Type)>,
    /// A bit for each role that the layout has.
    roles: u32,
    vertices: usize,
    /// The value of a colour's channel at full strength.
    full_channel: f64,
    scalars: [f64; Role::Other as usize + 1],
    /// A negative index, which restarts a strip, is `RESTART`.
    corners: Vec<Corner>,
    corner_uvs: Vec<f32>,
}

const RESTART: u32 = u32::MAX;

impl Rows {
    pub fn read<'a>(elements: &[Element], mut values: impl Values<'a>) -> Parsed<Self> {
        let mut vertex_elements = elements.iter().filter(|element| element.name == "vertex");
        let (Some(vertices), None) = (vertex_elements.next(), vertex_elements.next()) else {
            return Err("the header must list one \"vertex\" element".into());
        };
        if vertices.count > MAX_VERTICES {
            return Err(format!("the header lists {} vertices; the limit is {MAX_VERTICES}", vertices.count));
        }
        let mut rows = Self::default();
        for element @ Element { name, count, properties } in elements {
            if count.saturating_mul(properties.len()) > values.bytes_left() {
                return Err(format!(
                    "the file is cut short: {} bytes cannot hold the {count} rows of {name:?} that the header lists",
                    values.bytes_left()
                ));
            }
            let mut row = Row::new(element, vertices.count);
            let add = match &name[..] {
                "vertex" if !row.has(&[Role::X, Role::Y, Role::Z]) => {
                    return Err("vertices lack x, y or z".into());
                }
                "face" | "tristrips" if *count > 0 && !row.has(&[Role::Indices]) => {
                    return Err("faces lack the list \"vertex_indices\"".into());
                }
                _ if properties.is_empty() => continue,
                "vertex" => Self::add_vertex,
                "face" => Self::add_face,
                "tristrips" => Self::add_strips,
                _ => |_: &mut Self, _: &mut Row| Ok(()),
            };
            let taken = values.little_endian().map_or(0, |bytes| rows.take_plain(element, &row, bytes));
            for number in taken..*count {
                let added = row.read(&mut values).and_then(|()| add(&mut rows, &mut row));
                added.map_err(|problem| format!("{} {number} of {count}: {problem}", name.escape_debug()))?;
            }
        }
        Ok(rows)
    }

    /// Takes rows of the commonest layouts straight from their bytes, up to the first that is unusual or
    /// bad, and returns how many.
    fn take_plain(&mut self, element: &Element, row: &Row, bytes: &mut &[u8]) -> usize {
        use Type::{F32, F64, I32, U8, U32};
        let is_ignored =
            |rest: &[(Role, Option<Type>, Type)]| rest.iter().all(|it| matches!(it, (Role::Other, None, _)));
        let scalar_bytes: usize = row.layout.iter().map(|property| property.2.bytes()).sum();
        let (taken, row_bytes) = match (&element.name[..], &row.layout[..]) {
            ("vertex", [(Role::X, _, x @ (F32 | F64)), (Role::Y, _, y), (Role::Z, _, z), rest @ ..])
                if x == y && x == z && is_ignored(rest) =>
            {
                let position = |row: &[u8]| -> [f64; 3] {
                    match x {
                        F32 => numbers(row, |bytes| f32::from_le_bytes(bytes).into()),
                        _ => numbers(row, f64::from_le_bytes),
                    }
                };
                let positions = bytes.chunks_exact(scalar_bytes).take(element.count).map(position);
                let _ = reserve_large(&mut self.positions, positions.len());
                self.positions
                    .extend(positions.take_while(|position| position.iter().all(|it| it.is_finite())));
                (self.positions.len(), scalar_bytes)
            }
            ("face", [(Role::Indices, Some(U8), I32 | U32), rest @ ..]) if is_ignored(rest) => {
                // The sum counts one of the three indices, and not the list's length.
                let (row_bytes, triangles) = (scalar_bytes + 9, &mut self.faces.triangles);
                let triangle = |bytes: &[u8]| {
                    let triangle = numbers(&bytes[1..], u32::from_le_bytes);
                    (bytes[0] == 3 && triangle.iter().all(|&it| (it as usize) < row.vertices))
                        .then_some(triangle)
                };
                let (before, rows) = (triangles.len(), bytes.chunks_exact(row_bytes).take(element.count));
                let _ = reserve_large(triangles, rows.len());
                triangles.extend(rows.map_while(triangle));
                (triangles.len() - before, row_bytes)
            }
            _ => (0, 0),
        };
        *bytes = &bytes[taken * row_bytes..];
        taken
    }

    fn add_vertex(&mut self, row: &mut Row) -> Parsed<()> {
        let position = [Role::X, Role::Y, Role::Z].map(|role| row.scalars[role as usize]);
        if !position.iter().all(|coordinate| coordinate.is_finite()) {
            return Err("a coordinate is not finite".into());
        }
        self.positions.push(position);
        self.colours.extend(row.colour());
        if row.has(&[Role::U, Role::V]) {
            self.vertex_uvs.push([Role::U, Role::V].map(|role| row.scalars[role as usize] as f32));
        }
        Ok(())
    }

    fn add_face(&mut self, row: &mut Row) -> Parsed<()> {
        if row.corners.iter().any(|corner| corner[0] == RESTART) {
            return Err("a vertex index is negative".into());
        }
        if row.corner_uvs.len() == 2 * row.corners.len() {
            for (corner, &uv) in row.corners.iter_mut().zip(row.corner_uvs.as_chunks().0) {
                corner[1] = self.corner_uvs.len() as u32;
                self.corner_uvs.push(uv);
            }
        }
        let first = self.faces.triangles.len();
        self.faces.push(&row.corners);
        let colour = row.colour().map(|[red, green, blue, _]| [red, green, blue]);
        if colour.is_some() || row.has(&[Role::Texture]) {
            let look = Look { colour, texture: row.scalars[Role::Texture as usize] as i32 };
            self.looks.resize(first, Look::default());
            self.looks.resize(self.faces.triangles.len(), look);
        }
        Ok(())
    }

    fn add_strips(&mut self, row: &mut Row) -> Parsed<()> {
        for strip in row.corners.split(|corner| corner[0] == RESTART) {
            strip_triangles(strip).for_each(|triangle| self.faces.push(&triangle));
        }
        Ok(())
    }
}

impl Row {
    fn new(element: &Element, vertices: usize) -> Self {
        let layout: Vec<_> = element
            .properties
            .iter()
            .map(|it| (Role::of(&it.name, it.length.is_some()), it.length, it.item))
            .collect();
        let roles = layout.iter().fold(0, |roles, property| roles | 1 << property.0 as u32);
        let full_channel = match layout.iter().find(|property| property.0 == Role::Red) {
            Some((_, _, Type::F32 | Type::F64)) => 1.0,
            Some((_, _, Type::U16)) => 65535.0,
            _ => 255.0,
        };
        let mut scalars = [0.0; _];
        scalars[Role::Alpha as usize] = full_channel;
        Self { layout, roles, vertices, full_channel, scalars, corners: Vec::new(), corner_uvs: Vec::new() }
    }

    #[inline]
    fn has(&self, roles: &[Role]) -> bool {
        roles.iter().all(|&role| self.roles & 1 << role as u32 != 0)
    }

    #[inline]
    fn colour(&self) -> Option<[u8; 4]> {
        let byte = |role: Role| to_byte((self.scalars[role as usize] / self.full_channel) as f32);
        let has_colour = self.has(&[Role::Red, Role::Green, Role::Blue]);
        has_colour.then(|| [Role::Red, Role::Green, Role::Blue, Role::Alpha].map(byte))
    }

    #[inline(always)]
    fn read<'a>(&mut self, values: &mut impl Values<'a>) -> Parsed<()> {
        self.corners.clear();
        self.corner_uvs.clear();
        for &(role, length, item) in &self.layout {
            let first = values.next(length.unwrap_or(item)).ok_or_else(|| values.failure())?;
            if length.is_none() {
                self.scalars[role as usize] = first;
                continue;
            }
            if f64::from(first as u32) != first {
                return Err(format!("{first} is not the length of a list"));
            }
            for _ in 0..first as u32 {
                let value = values.next(item).ok_or_else(|| values.failure())?;
                let index = value as u32;
                match role {
                    Role::Indices if f64::from(index) == value && (index as usize) < self.vertices => {
                        self.corners.push([index, NO_UV]);
                    }
                    Role::Indices if value == -1.0 => self.corners.push([RESTART, NO_UV]),
                    Role::Indices => {
                        return Err(format!("{value} is not one of the {} vertices", self.vertices));
                    }
                    Role::CornerUvs => self.corner_uvs.push(value as f32),
                    _ => {}
                }
            }
        }
        values.end_row()
    }
}
