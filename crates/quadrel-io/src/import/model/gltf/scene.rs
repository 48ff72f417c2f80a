//! Where the nodes of a scene put its meshes.

use quadrel::glam::{DAffine3, DMat4, DQuat, DVec3, DVec4};

use super::accessor::Accessor;
use super::buffers::Buffers;
use super::document::{Document, Node, item};
use crate::import::model::Parsed;
use crate::import::model::side_files::SideFiles;

/// A mesh under a node, once or as many instances.
pub(super) struct Placement<'a> {
    pub mesh: usize,
    world: DAffine3,
    instances: Option<Box<Instances<'a>>>,
}

struct Instances<'a> {
    count: usize,
    translation: Option<Accessor<'a>>,
    rotation: Option<Accessor<'a>>,
    scale: Option<Accessor<'a>>,
}

impl Placement<'_> {
    pub fn count(&self) -> usize {
        self.instances.as_ref().map_or(1, |instances| instances.count)
    }

    /// From the mesh's space to the scene's.
    pub fn transform(&self, instance: usize) -> DAffine3 {
        let Some(Instances { translation, rotation, scale, .. }) = self.instances.as_deref() else {
            return self.world;
        };
        let [translation, scale] =
            [translation, scale].map(|rows| rows.as_ref().map(|rows| rows.row(instance)));
        self.world * compose(translation, rotation.as_ref().map(|rows| rows.row(instance)), scale)
    }
}

/// Depth first, in the file's order. A file without a scene shows its root nodes, and one without nodes
/// its meshes.
pub(super) fn placements<'a>(
    document: &Document,
    buffers: &'a Buffers,
    side_files: &mut SideFiles,
) -> Parsed<Vec<Placement<'a>>> {
    if document.nodes.is_empty() {
        let bare = |mesh| Placement { mesh, world: DAffine3::IDENTITY, instances: None };
        return Ok((0..document.meshes.len()).map(bare).collect());
    }
    let mut stack: Vec<_> =
        roots(document, side_files)?.into_iter().rev().map(|at| (at, DAffine3::IDENTITY)).collect();
    let (mut placements, mut seen) = (Vec::new(), vec![false; document.nodes.len()]);
    while let Some((index, parent)) = stack.pop() {
        let node = item(&document.nodes, index, "node")?;
        if std::mem::replace(&mut seen[index], true) {
            return Err(format!("node {index} is reached twice, but nodes must form a tree"));
        }
        let world = parent
            * match &node.matrix {
                Some(matrix) => DAffine3::from_mat4(DMat4::from_cols_array(matrix)),
                None => compose(node.translation, node.rotation, node.scale),
            };
        stack.extend(node.children.iter().rev().map(|&child| (child, world)));
        let Some(mesh) = node.mesh else { continue };
        let in_node = |problem| format!("node {index}: {problem}");
        let weights = &item(&document.meshes, mesh, "mesh").map_err(in_node)?.weights;
        if node.skin.is_some() || node.weights.iter().chain(weights).any(|&weight| weight != 0.0) {
            side_files.note(
                "skins and morph targets are not supported, so meshes keep the pose that they are stored in",
            );
        }
        placements.push(Placement {
            mesh,
            world,
            instances: instances(node, document, buffers).map_err(in_node)?,
        });
    }
    Ok(placements)
}

fn roots(document: &Document, side_files: &mut SideFiles) -> Parsed<Vec<usize>> {
    if document.scenes.is_empty() {
        let children: foldhash::HashSet<_> = document.nodes.iter().flat_map(|node| &node.children).collect();
        return Ok((0..document.nodes.len()).filter(|node| !children.contains(node)).collect());
    }
    let scene = document.scene.unwrap_or(0);
    if document.scenes.len() > 1 {
        side_files.note(format_args!("of its {} scenes, only scene {scene} is read", document.scenes.len()));
    }
    Ok(item(&document.scenes, scene, "scene")?.nodes.clone())
}

fn instances<'a>(
    node: &Node,
    document: &Document,
    buffers: &'a Buffers,
) -> Parsed<Option<Box<Instances<'a>>>> {
    let Some(instancing) = &node.extensions.instancing else { return Ok(None) };
    let open = |name: &str, width| {
        instancing
            .attributes
            .get(name)
            .map(|&index| Accessor::open(index, width, document, buffers))
            .transpose()
    };
    let (translation, rotation, scale) = (open("TRANSLATION", 3)?, open("ROTATION", 4)?, open("SCALE", 3)?);
    let mut counts =
        [&translation, &rotation, &scale].map(|rows| Some(rows.as_ref()?.count)).into_iter().flatten();
    let Some(count) = counts.next() else { return Ok(None) };
    if counts.any(|other| other != count) {
        return Err("its instances' attributes differ in length".into());
    }
    Ok(Some(Instances { count, translation, rotation, scale }.into()))
}

fn compose(translation: Option<[f64; 3]>, rotation: Option<[f64; 4]>, scale: Option<[f64; 3]>) -> DAffine3 {
    // Rounded or quantised rotations are not quite of unit length, which would scale the mesh.
    let rotation = rotation.and_then(|rotation| DVec4::from(rotation).try_normalize());
    DAffine3::from_scale_rotation_translation(
        scale.map_or(DVec3::ONE, DVec3::from),
        rotation.map_or(DQuat::IDENTITY, DQuat::from_vec4),
        translation.unwrap_or_default().into(),
    )
}
