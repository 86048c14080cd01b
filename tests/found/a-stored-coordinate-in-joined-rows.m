// seed 617280: --target mesh1x1 --size 67x2
// Once `Y` had been stored, the rows were joined into one, and a function of `Y` was computed only for the first.
output last_row: i32;
output looked_up: image<f32>;
last_row = at(Y, 0, HEIGHT - 1);
looked_up = Y;
