//! Where a mesh is open.

/// The edges that only one triangle has, in its direction, sorted. The triangles come in several lists.
pub(super) fn outline(vertices: usize, lists: &[&[[u32; 3]]]) -> Vec<[u32; 2]> {
    // Around an inner vertex, each neighbour comes once before it and once after it. Summing their
    // scrambled numbers finds the few others without a table of all edges.
    let scrambled = |vertex: u32| {
        let spread = u64::from(vertex + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        spread ^ spread >> 29
    };
    let mut sums = vec![0_u64; vertices];
    for &[a, b, c] in lists.iter().copied().flatten() {
        let [p, q, r] = [scrambled(a), scrambled(b), scrambled(c)];
        for (vertex, turn) in [(a, q.wrapping_sub(r)), (b, r.wrapping_sub(p)), (c, p.wrapping_sub(q))] {
            sums[vertex as usize] = sums[vertex as usize].wrapping_add(turn);
        }
    }
    let mut edges = Vec::new();
    for &[a, b, c] in lists.iter().copied().flatten() {
        if sums[a as usize] | sums[b as usize] != 0 {
            let is_open = |edge: &[u32; 2]| edge.iter().all(|&vertex| sums[vertex as usize] != 0);
            edges.extend([[a, b], [b, c], [c, a]].into_iter().filter(is_open));
        }
    }
    edges.sort_unstable();
    edges.iter().copied().filter(|&[from, to]| edges.binary_search(&[to, from]).is_err()).collect()
}
