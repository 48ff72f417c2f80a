//! The most exact mesh of a terrain under a triangle count.

use quadrel::Terrain;
use quadrel::terrain::detail::{GridMesh, Mesher, MesherOptions, Outlines};

use crate::{Error, Result};

/// What [`best_mesh`] found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BestMesh {
    /// It is empty if the window holds no valid cell.
    pub mesh: GridMesh,
    /// How closely it follows the edges of holes.
    pub outlines: Outlines,
    /// The most triangles that the memory allowed, if that held the mesh back.
    pub memory_limit: Option<usize>,
}

/// About the finest watertight mesh with at most `max_triangles`. The edges of holes stay exact, whatever
/// `options` says, unless they take so many triangles that the ground is better off without them.
pub fn best_mesh(terrain: &Terrain, max_triangles: usize, options: &MesherOptions) -> Result<BestMesh> {
    let survey = |outlines| Mesher::new(terrain, &MesherOptions { outlines, ..*options });
    let mesher = survey(Outlines::Exact)?;
    let (limit, exact) = (mesher.triangle_limit(), mesher.mesh_of_at_most(max_triangles)?);
    let is_held_back =
        limit < max_triangles && exact.as_ref().is_none_or(|mesh| mesh.error > terrain.source_error());
    let budget = max_triangles.min(limit);
    let has_room =
        exact.is_some() && mesher.mesh(mesher.window(), f32::MAX.into())?.triangles.len() <= budget / 2;
    drop(mesher);
    let loose =
        if has_room { None } else { survey(Outlines::WithinError)?.mesh_of_at_most(max_triangles)? };
    let is_better = |loose: &GridMesh| {
        !loose.triangles.is_empty() && exact.as_ref().is_none_or(|exact| loose.error < exact.error)
    };
    let (mesh, outlines) = match (loose.filter(is_better), exact) {
        (Some(loose), _) => (loose, Outlines::WithinError),
        (None, Some(exact)) => (exact, Outlines::Exact),
        (None, None) if is_held_back => {
            let problem = format!("this terrain needs more than the {budget} triangles that --memory allows");
            return Err(quadrel::Error::OutOfMemory(problem).into());
        }
        (None, None) => {
            return Err(Error::invalid(format!(
                "the limit of {budget} is below this terrain's fewest triangles"
            )));
        }
    };
    Ok(BestMesh { mesh, outlines, memory_limit: is_held_back.then_some(limit) })
}
