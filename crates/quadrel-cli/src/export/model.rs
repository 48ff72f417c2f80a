//! A mesh in another format: all of it, or the triangles in a region or in view.

use anyhow::{Result, ensure};
use quadrel::glam::{DVec3, Vec3};
use quadrel::mesh::DrawList;
use quadrel::picture::{Look, Survey};
use quadrel_io::export::{MeshExport, MeshPart, write_mesh};

use super::Args;
use crate::input::MeshScene;
use crate::note;

pub fn export(args: &Args, mut scene: MeshScene) -> Result<()> {
    if scene.positions.is_empty() {
        let (origin, scale) = (scene.mesh.origin(), scene.coordinates().scale);
        let place = |&position: &[f32; 3]| ((origin + Vec3::from(position).as_dvec3()) / scale).to_array();
        scene.positions = scene.mesh.positions().iter().map(place).collect();
    }
    let metres_per_unit =
        scene.frame.as_ref().map_or(DVec3::ONE, |frame| frame.scene_scale() * frame.scene_unit_m());
    let whole = MeshExport {
        metres_per_unit,
        paint: Some(&scene.paint),
        ..MeshExport::new(&scene.positions, scene.mesh.triangles(), scene.up)
    };
    let part = chosen(args, &scene)?.map(|ids| MeshPart::new(&whole, &ids));
    let mesh = part.as_ref().map_or(whole, MeshPart::as_export);
    write_mesh(&args.output, &mesh, &scene.files)?.iter().for_each(note);
    args.report(mesh.triangles.len(), mesh.positions.len(), 0.0)
}

/// The ids of the triangles to write, rising; `None` for all.
fn chosen(args: &Args, scene: &MeshScene) -> Result<Option<Vec<u32>>> {
    let mut ids = Vec::new();
    if let Some(region) = &args.region {
        scene.require_up()?;
        ids = scene.coordinates().triangles_in(&scene.tree()?, *region);
        ensure!(!ids.is_empty(), "no triangle touches the region");
    } else if args.camera.is_given() {
        let (tree, mut list) = (scene.tree()?, DrawList::new());
        let usual = || {
            Ok(Survey::of_mesh(&scene.mesh, scene.up).overview(
                &Look::DEFAULT,
                args.camera.fov,
                args.camera.size,
            ))
        };
        let camera = args.camera.camera(scene.coordinates(), DVec3::ONE, scene.up, usual)?;
        tree.cull(&camera.for_scene(scene.mesh.bounds()).view(), &mut list);
        ids.extend(list.ids(&tree));
        ensure!(!ids.is_empty(), "the camera sees none of the mesh");
    } else {
        return Ok(None);
    }
    ids.sort_unstable();
    Ok(Some(ids))
}
