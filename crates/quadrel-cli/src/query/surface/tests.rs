use quadrel::terrain::{GroundUnit, Placement};
use quadrel::{Frame, Heightmap};

use super::*;

const FOOT: f64 = 0.3048;

/// Heights in feet over 4 x 4 samples, with the south-west one at zero.
fn in_feet(ground_unit: GroundUnit, cell: f64, heights: Vec<f32>) -> Terrain {
    let placement = Placement { ground_unit, height_unit_m: FOOT, ..Placement::local(DVec2::splat(cell), 4) };
    Terrain::build(&Heightmap::new(Frame::new(4, 4, placement).unwrap(), heights).unwrap()).unwrap()
}

#[test]
fn stored_heights_come_back_exactly() {
    for k in 0..200 {
        let height = 100.1 + k as f32 * 7.3;
        let terrain = in_feet(GroundUnit::Degree, 0.25, vec![height; 16]);
        let all = Rect::new(DVec2::ZERO, DVec2::ONE);
        assert_eq!(height_range(&terrain, &all).unwrap(), Some([height.into(); 2]));
        let places = vec![DVec2::splat(0.25), DVec2::splat(2.0)];
        assert_eq!(Surface::Terrain(terrain).heights(places).unwrap(), [Some(height.into()), None]);
    }
}

#[test]
fn directions_are_in_the_files_units_except_in_degrees() {
    let hit = |ground_unit, cell| {
        let surface = Surface::Terrain(in_feet(ground_unit, cell, vec![0.0; 16]));
        let ray = [DVec3::new(cell, cell, 10.0), DVec3::new(1.0, 0.0, -1.0)];
        let hit = surface.first_hits(&[ray], f64::INFINITY).unwrap()[0].unwrap();
        (hit.distance, hit.point.x - cell)
    };
    let (distance, east) = hit(GroundUnit::Length { metres: 1.0 }, 10.0);
    assert!((distance - 10_f64.hypot(10.0 * FOOT)).abs() < 1e-5 && (east - 10.0).abs() < 1e-5);
    let (distance, east) = hit(GroundUnit::Degree, 0.001);
    assert!(
        (distance - 10.0 * FOOT * 2_f64.sqrt()).abs() < 1e-4 && (east * 111_319.5 - 10.0 * FOOT).abs() < 1e-3
    );
}

#[test]
fn sight_above_the_ground_needs_ground_under_both_ends() {
    let ridge = [500.0, 510.0, 500.0, 500.0].repeat(4);
    let surface = Surface::Terrain(in_feet(GroundUnit::Length { metres: 1.0 }, 1.0, ridge));
    let line = |x, z| [DVec3::new(0.0, 1.5, z), DVec3::new(x, 1.5, z)];
    let visible = surface.visible(vec![line(3.0, 9.0), line(3.0, 11.0), line(9.0, 11.0)], true, Sight::Flat);
    assert_eq!(visible.unwrap(), [Some(false), Some(true), None]);
}
