// seed 6997: --target gpu --size 108x1 --set cores=1 --set slots.texture=3
// Both add to `o0.x`, which the assembler must allow.
input  img: image<i64>;
output out: image<u8>;
let below = histogram(img, 1);
let first = below[1];
let rest = first;
out = rest;
