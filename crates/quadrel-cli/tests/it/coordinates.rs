//! Users type and read the coordinates of their own file.

use super::Folder;

/// Four samples a side that rise eastward, from the south-west one at `x` and `y`.
fn ramp(x: f64, y: f64, cell: f64) -> Folder {
    let (folder, rows) = (Folder::new(), "10 20 30 40\n".repeat(4));
    folder.write(
        "ramp.asc",
        format!("ncols 4\nnrows 4\nxllcenter {x}\nyllcenter {y}\ncellsize {cell}\n{rows}"),
    );
    folder
}

/// The cells that a query adds to one row.
fn answer(folder: &Folder, query: &str, row: &str) -> Vec<String> {
    folder.write("row.csv", format!("{row}\n"));
    let table = folder.run(&format!("query {query} --points row.csv"), 0).0;
    table.lines().last().unwrap().split(',').skip(row.split(',').count()).map(String::from).collect()
}

#[track_caller]
fn assert_near(cells: &[impl AsRef<str>], wanted: &[f64]) {
    assert!(cells.len() >= wanted.len());
    for (cell, wanted) in cells.iter().map(AsRef::as_ref).zip(wanted) {
        assert!(cell.parse().is_ok_and(|got: f64| (got - wanted).abs() < 1e-4), "{cell}, not {wanted}");
    }
}

#[test]
fn a_heightmap_as_a_mesh_keeps_its_coordinates() {
    for (crs, [x, y, cell]) in [
        ("EPSG:4326", [10.0, 60.0, 0.01]),
        ("EPSG:3857", [1e6, 8e6, 64.0]),
        ("EPSG:32632 --z-unit ft", [5e5, 5e6, 64.0]),
    ] {
        let (folder, input) = (ramp(x, y, cell), format!("ramp.asc --as-mesh --crs {crs}"));
        let ask = |kind: &str, row: String| answer(&folder, &format!("{kind} {input}"), &row);
        let (u, v) = (x + 1.5 * cell, y + 1.25 * cell);
        assert_near(&ask("height", format!("{u},{v}")), &[25.0]);
        assert_near(&ask("ray", format!("{u},{v},99,0,0,-1"))[1..], &[u, v, 25.0]);
        assert_near(&ask("nearest", format!("{u},{v},25")), &[0.0, u, v, 25.0]);
        assert_eq!(ask("rect", format!("{u},{v},{u},{v}")), ["1"]);
        assert_eq!(ask("sight", format!("{u},{v},24,{u},{v},26")), ["false"]);

        let top = &folder.json(&format!("info {input}"))["bounds"][1];
        assert_near(&[0, 1, 2].map(|axis| top[axis].to_string()), &[x + 3.0 * cell, y + 3.0 * cell, 40.0]);
        folder.run(&format!("export {input} -o ramp.obj"), 0);
        let text = std::fs::read_to_string(folder.path("ramp.obj")).unwrap();
        let first: Vec<_> =
            text.lines().find_map(|line| line.strip_prefix("v ")).unwrap().split(' ').collect();
        assert_near(&first, &[x, y + 3.0 * cell, 10.0]);
        let render =
            format!("render {input} -o a.png --size 8x8 --backend cpu --eye {u},{v},99 --target {u},{v},0");
        assert_ne!(folder.json(&render)["triangles_drawn"], 0);
    }
}

#[test]
fn longitudes_count_either_way() {
    let folder = ramp(260.0, 40.0, 1.0);
    for input in ["ramp.asc --crs EPSG:4326", "ramp.asc --crs EPSG:4326 --as-mesh"] {
        let ask = |kind: &str, row| answer(&folder, &format!("{kind} {input}"), row);
        assert_near(&ask("height", "-98.5,41"), &[25.0]);
        assert_near(&ask("ray", "-98.5,41.2,99,0,0,-1"), &[74.0, -98.5, 41.2, 25.0]);
        assert_near(&ask("nearest", "-98.5,41.2,25"), &[0.0, -98.5, 41.2, 25.0]);
        assert_eq!(ask("sight", "-98.5,41.2,24,261.5,41.2,26"), ["false"]);
        assert_eq!(ask("rect", "-99.5,40,-97.5,42"), ask("rect", "260.5,40,262.5,42"));
        let render =
            format!("render {input} -o a.png --size 8x8 --backend cpu --eye -98.5,41,99 --target -98.5,41,0");
        assert_ne!(folder.json(&render)["triangles_drawn"], 0);
    }
    let part = folder.json("export ramp.asc --crs EPSG:4326 --region -99,41,-98,42 -o part.obj");
    assert_eq!(part["triangles"], 2);
    assert_eq!(answer(&folder, "height ramp.asc --crs local", "-98.5,41"), [""]);
}

#[test]
fn both_sides_of_a_seam_are_asked() {
    let folder = Folder::new();
    let (header, row) = (
        "ncols 361\nnrows 2\nxllcenter 0\nyllcenter 0\ncellsize 1\n",
        format!("0 0 7 {}9 0 0\n", "0 ".repeat(355)),
    );
    folder.write("world.asc", format!("{header}{row}{row}"));
    let ask = |kind: &str, row| answer(&folder, &format!("{kind} world.asc --crs EPSG:4326"), row);
    assert_near(&ask("rect", "-3,0,3,1"), &[0.0, 9.0]);
    assert_near(&ask("rect", "-1,0,3,1"), &[0.0, 7.0]);
    for (row, visible) in [
        ("-1,0.5,5,1,0.5,5", "true"),
        ("359,0.5,5,1,0.5,5", "true"),
        ("-3,0.5,5,1,0.5,5", "false"),
        ("-1,0.5,5,3,0.5,5", "false"),
    ] {
        assert_eq!(ask("sight --flat", row), [visible], "{row}");
    }
    let east = ask("ray", "-1,0.5,3.5,1,0,0");
    let west = ask("ray", "1,0.5,4.5,-1,0,0");
    assert_near(&[&east[1], &west[1]], &[1.5, -1.5]);
    assert_near(&ask("nearest", "0.1,0.5,1e11")[1..], &[-2.0]);
    assert_eq!(ask("ray --max-distance 2e5", "-1,0.5,3.5,1,0,0")[0], "");
}

#[test]
fn degrees_are_not_taken_for_a_projection_s_metres() {
    let folder = ramp(5e5, 5e6, 10.0);
    let query = "query nearest ramp.asc --crs EPSG:32631 --points a.csv";
    folder.write("a.csv", "lon,lat,z\n3,45,0\n");
    assert!(folder.run(query, 1).1.contains("line 2: the row is in longitude and latitude"));
    folder.run(&format!("{query} --columns lon,lat,z"), 0);
    folder.write("a.csv", "lon,lat,z\n500000,5000000,10\n");
    assert!(folder.run(query, 0).0.contains(",10,0.0,"));
}

#[test]
fn points_headed_lon_and_lat_are_in_degrees() {
    let folder = Folder::new();
    for (header, cell_m) in
        [("lon lat elev", 111_319.5), ("# Longitude, Latitude, Height", 111_319.5), ("x y z", 1.0)]
    {
        folder.write("a.xyz", format!("{header}\n6 -0.5 1\n7 -0.5 2\n6 0.5 3\n7 0.5 4\n"));
        assert!(
            (folder.json("info a.xyz")["cell_size_m"][0].as_f64().unwrap() - cell_m).abs() < 0.1,
            "{header}"
        );
    }
}
