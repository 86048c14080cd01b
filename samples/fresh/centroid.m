// The centre of brightness, as [x, y].
input  img: image<u8>;
output centre: [f32; 2];

centre = [sum(img * X), sum(img * Y)] / f32(sum(img));
