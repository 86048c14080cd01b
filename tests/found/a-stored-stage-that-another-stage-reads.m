// seed 213: --target mesh1x1 --size 3x41 --set registers=12
input img: image<u8>;
output out: image<u8>;
out = erode(img, disk(3), wrap);
