// seed 0: --target mesh2x1 --size 74x1
// A block of 37 pixels leaves `s` to the controller. Its flag guards a load, and must be negated there too.
input img: image<u8>;
output o: image<bool>;
o = img > 100;
for s in 0..2 {
    let p = [o, o@(1, 0), o@(-1, 0)@(-1, 0)];
    o = X + (!p[0] && p[1]) + (!p[1] && p[2]) == p[s];
}
