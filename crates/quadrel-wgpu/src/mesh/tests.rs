use quadrel::mesh::Material;

use super::*;

#[test]
fn parts_hold_exactly_the_triangles_of_any_ranges() {
    let mut rng = fastrand::Rng::with_seed(1);
    let positions = (0..300).map(|i| [i as f32, 0.0, 0.0]).collect();
    let mesh = Mesh::new(positions, (0..500).map(|_| [(); 3].map(|()| rng.u32(..300))).collect()).unwrap();
    let textures = [(); 2].map(|()| Some(Texture::from(Image { columns: 1, rows: 1, pixels: vec![[0; 4]] })));
    let address = |texture: Option<&Texture>| texture.map(|texture| Arc::as_ptr(&texture.image));
    let paint = Paint {
        vertex_colours: Vec::new(),
        vertex_uvs: vec![[0.0; 2]; 300],
        triangle_materials: (0..500).map(|_| rng.u32(..5)).collect(),
        materials: (0..5)
            .map(|k| Material { colour: [1.0; 3], texture: textures.get(k % 3).cloned().flatten() })
            .collect(),
    };
    let mut order: Vec<u32> = (0..500).collect();
    rng.shuffle(&mut order);
    for most_triangles in [1, 7, 1000] {
        let (split, mut numbers) = (parts::split(&order, &paint, most_triangles), vec![None; 300]);
        assert!(most_triangles < 500 || split.len() == 3);
        let ranges: Vec<_> = (0..20).map(|k| 25 * k + rng.u32(..12)..25 * k + rng.u32(12..=25)).collect();
        let mut drawn = Vec::new();
        for (part, texture) in &split {
            let (vertices, indices) = part.geometry(&mesh, &order, &paint, &mut numbers);
            assert!(indices.len() <= 3 * most_triangles as usize);
            for triangle in part.kept(&ranges).into_iter().flatten() {
                let x = |k: u32| {
                    bytemuck::cast::<_, [f32; 6]>(vertices[indices[(3 * triangle + k) as usize] as usize])[0]
                };
                drawn.push(([0, 1, 2].map(|k| x(k) as u32), address(*texture)));
            }
        }
        let ids = ranges.into_iter().flatten().map(|place| order[place as usize] as usize);
        let mut wanted: Vec<_> =
            ids.map(|id| (mesh.triangles()[id], address(paint.material(id).1))).collect();
        drawn.sort();
        wanted.sort();
        assert_eq!(drawn, wanted);
    }
}
