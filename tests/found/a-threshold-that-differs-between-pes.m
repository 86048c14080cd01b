// seed 0: --target mesh4x4 --size 64x4
// Odd and even levels have code of their own, and PEs cannot branch apart.
input img: image<u8>;
output out: image<bool>;
out = img > Y;
