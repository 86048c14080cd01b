// A mask of the bright pixels, without the specks and lines that are thinner than three pixels.
input  img: image<u8>;
output mask: image<bool>;

mask = opening(img > 100, box(3, 3));
