// seed 3025596: --target mesh1x1 --size 1x1 --set memory=2048
// Its loops had a shift that needed expanding in turn.
input a: image<i16>;
let first = a;
output out: image<i64>; out = median(first, disk(12), 255);
