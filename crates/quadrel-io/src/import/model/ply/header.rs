//! The header of a PLY file.

use crate::import::model::Parsed;
use crate::import::model::scanner::Scanner;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Ascii,
    LittleEndian,
    BigEndian,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl Type {
    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }
}

pub(super) struct Property {
    /// In lower case.
    pub name: String,
    /// For a list, the type of its length.
    pub length: Option<Type>,
    pub item: Type,
}

pub(super) struct Element {
    /// In lower case.
    pub name: String,
    pub count: usize,
    pub properties: Vec<Property>,
}

pub(super) struct Header {
    pub encoding: Encoding,
    pub elements: Vec<Element>,
    /// The names in `TextureFile` comments.
    pub textures: Vec<String>,
}

impl Header {
    /// Leaves `line` at the first byte of the data.
    pub fn read(line: &mut Scanner) -> Parsed<Self> {
        if !line.next_word().eq_ignore_ascii_case(b"ply") {
            return Err("this is not a PLY file: it does not start with \"ply\"".into());
        }
        line.rest_of_line();
        let crlf = line.rest().starts_with(b"\r\n");
        let (mut encoding, mut elements, mut textures) = (None, Vec::<Element>::new(), Vec::new());
        loop {
            line.skip_space();
            let start = *line;
            match &*lower(line.word()) {
                "format" => encoding = Some(read_encoding(line)?),
                "element" => {
                    let (name, before) = (lower(line.word()), *line);
                    let count = lower(line.word()).parse().map_err(|_| before.expected("a count"))?;
                    elements.push(Element { name, count, properties: Vec::new() });
                }
                "property" => match elements.last_mut() {
                    Some(element) => element.properties.push(read_property(line)?),
                    None => return Err(start.expected("an element")),
                },
                "comment" if line.word().eq_ignore_ascii_case(b"TextureFile") => {
                    textures.push(String::from_utf8_lossy(line.rest_of_line()).into_owned());
                }
                "end_header" => break,
                "" => return Err(start.expected("\"end_header\"")),
                // Comments, and the bare lines that some exporters sign with.
                _ => {}
            }
            line.rest_of_line();
        }
        line.rest_of_line();
        // Binary data may start with the byte of LF, so the first line says how long a line's end is.
        line.at += (1 + usize::from(crlf && line.rest().starts_with(b"\r\n"))).min(line.rest().len());
        Ok(Self { encoding: encoding.ok_or("the header has no \"format\" line")?, elements, textures })
    }
}

fn lower(word: &[u8]) -> String {
    String::from_utf8_lossy(word).to_lowercase()
}

fn read_encoding(line: &mut Scanner) -> Parsed<Encoding> {
    let before = *line;
    match &*lower(line.word()) {
        "ascii" => Ok(Encoding::Ascii),
        "binary_little_endian" => Ok(Encoding::LittleEndian),
        "binary_big_endian" => Ok(Encoding::BigEndian),
        _ => Err(before.expected("ascii, binary_little_endian or binary_big_endian")),
    }
}

fn read_property(line: &mut Scanner) -> Parsed<Property> {
    let mut ahead = *line;
    let mut length = None;
    if lower(ahead.word()) == "list" {
        *line = ahead;
        length = Some(read_type(line)?);
    }
    let item = read_type(line)?;
    Ok(Property { name: lower(line.word()), length, item })
}

fn read_type(line: &mut Scanner) -> Parsed<Type> {
    let before = *line;
    Ok(match &*lower(line.word()) {
        "char" | "int8" => Type::I8,
        "uchar" | "uint8" => Type::U8,
        "short" | "int16" => Type::I16,
        "ushort" | "uint16" => Type::U16,
        "int" | "int32" => Type::I32,
        "uint" | "uint32" => Type::U32,
        "int64" => Type::I64,
        "uint64" => Type::U64,
        "float" | "float32" => Type::F32,
        "double" | "float64" => Type::F64,
        _ => return Err(before.expected("a PLY number type")),
    })
}
