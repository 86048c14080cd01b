// Finds the strongest straight lines by a Hough transform, and draws them.
input  img: image<u8>;
output drawn: image<[u8; 3]>;
output lines: [[i32; 3]; COUNT];  // The distance from the top left, the angle of that in degrees, and the votes

const COUNT = 4;
const STEP = 3;  // In degrees

var votes = hough_lines(canny(img, 100, 200), 180 / STEP);
drawn = img;

for i in 0..COUNT {
    let peak = argmax(votes);
    let r = peak.x - width(votes) / 2;
    lines[i] = [r, peak.y * STEP, maximum(votes)];

    let angle = peak.y * (STEP * PI / 180);
    where abs(X * cos(angle) + Y * sin(angle) - r) < 0.7 { drawn = [255, 0, 0]; }

    // Lines that are nearly the same leave the contest.
    let away = abs(grid(votes) - peak);
    where away.x <= 8 && away.y <= 2 { votes = 0; }
}
