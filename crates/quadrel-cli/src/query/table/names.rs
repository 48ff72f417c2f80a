//! The usual names of coordinate columns.

/// For each axis: names that surely mean it, and names that do unless a surer one stands beside them.
const AXES: [(&str, [&str; 2]); 3] = [
    ("x", ["x easting eastings lon long lng longitude", "east e"]),
    ("y", ["y northing northings lat latitude", "north n"]),
    ("z", ["z", "elevation elev altitude alt height h"]),
];

/// For each prefix of our own names, what may stand before or after the name of the axis.
const ROLES: [(&str, &str); 5] = [
    ("", "coord coordinate point pos position from start origin observer 1 m ft deg"),
    ("d", "d dir direction"),
    ("to_", "to end target 2"),
    ("min_", "min 1"),
    ("max_", "max 2"),
];

const SIDES: [(&str, &str); 4] =
    [("min_x", "west left"), ("min_y", "south bottom"), ("max_x", "east right"), ("max_y", "north top")];

/// A heading without its case, its punctuation and any unit in brackets.
pub fn simplified(heading: &[u8]) -> String {
    let heading = String::from_utf8_lossy(heading).to_lowercase();
    heading.chars().take_while(|char| !"([".contains(*char)).filter(|char| char.is_alphanumeric()).collect()
}

/// Whether a simplified heading for y means degrees.
pub fn is_latitude(heading: &str) -> bool {
    heading.contains("lat")
}

/// How surely a simplified heading means one of our columns, the surest being 0.
pub fn doubt(ours: &str, heading: &str) -> Option<usize> {
    let among = |words: &str, word: &str| words.split(' ').any(|listed| listed == word);
    if SIDES.iter().any(|&(side, words)| side == ours && among(words, heading)) {
        return Some(1);
    }
    let (role, axis) = ours.split_at(ours.len() - 1);
    let (_, names) = AXES.iter().find(|(name, _)| *name == axis)?;
    let (_, affixes) = ROLES.iter().find(|(prefix, _)| *prefix == role)?;
    let bare = names.iter().position(|names| role.is_empty() && among(names, heading));
    // One letter with an affix makes too many other words, such as "ton".
    let mut stems =
        names.iter().flat_map(|names| names.split(' ')).filter(|name| name.len() > 1 || *name == axis);
    let affixed = |stem| {
        [heading.strip_prefix(stem), heading.strip_suffix(stem)]
            .iter()
            .flatten()
            .any(|affix| among(affixes, affix))
    };
    bare.or_else(|| stems.any(affixed).then_some(usize::from(role.is_empty())))
}
