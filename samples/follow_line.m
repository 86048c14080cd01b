// Follows a bright line down the image. A filter finds the way uphill, and feeds a recurrence over its rows.
input  img: image<u8>;
output end: i32;
output wander: i32;

kernel slopes(a) {
    let clean = median(a, [[1, 1, 1], [1, 1, 1], [1, 1, 1]]);
    return i8(clean@(1, 0) - clean@(-1, 0));
}

// The path has momentum, so each row needs the one before.
kernel follow(slope) {
    var x: i32 = WIDTH / 2;
    var speed: i32 = 0;
    var travelled: i32 = 0;
    for y in 0..HEIGHT {
        speed = (3 * speed + 4 * at(slope, x, y)) >> 2;
        let step = clamp(speed >> 4, -2, 2);
        x = clamp(x + step, 0, WIDTH - 1);
        travelled += abs(step);
    }
    return [x, travelled];
}

let path = follow(slopes(img));
end = path[0];
wander = path[1];
