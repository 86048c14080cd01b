// Counts and measures bright cells, parting those that touch. `-o table=cells.csv` saves a row for each.
input  img: image<u8>;
output cells: image<i32>;
output count: i32;
output table: [[f32; 4]; MOST];  // x, y, area and mean brightness

const MOST = 64;
const RADIUS = 4;  // Of the smallest cell

let smooth = median(img, box(3, 3));
let inside = fill_holes(smooth > otsu(smooth));

// A cell's middle is further from the background than anything near it.
let depth = distance(inside);
let middles = inside && depth == dilate(depth, box(2 * RADIUS + 1, 2 * RADIUS + 1));
let markers = label(dilate(middles, box(3, 3)), 8);

cells = watershed(-depth, markers, inside);
count = maximum(cells);

let centre = transpose(centroids(cells - 1, MOST));
let area = histogram(cells - 1, MOST);
table = transpose([centre.x, centre.y, area, histogram(cells - 1, MOST, img) / f32(max(area, 1))]);
