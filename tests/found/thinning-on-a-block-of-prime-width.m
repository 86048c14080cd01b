// seed 0: --target mesh2x2 --size 74x2
// Zhang and Suen's thinning, whose two half steps index the ring of neighbours.
input img: image<u8>;
output o: image<bool>;
o = img > 100;
for step in 0..4 {
    let s = step % 2;
    let p = [o@(0, -1), o@(1, -1), o@(1, 0), o@(1, 1), o@(0, 1), o@(-1, 1), o@(-1, 0), o@(-1, -1)];
    let count = dot(p, [1 for i in 0..8]);
    let rises = dot([!p[i] && p[(i + 1) % 8] for i in 0..8], [1 for i in 0..8]);
    let is_inner = p[0] && p[2] && p[4 + 2 * s] || p[2 - 2 * s] && p[4] && p[6];
    o = o && !(count >= 2 && count <= 6 && rises == 1 && !is_inner);
}
