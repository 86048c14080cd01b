// Works out the coordinates of four neighbours, for sharpen.frag.
attribute vec4 position;
attribute vec2 coordinate;
uniform vec2 texel;
varying vec2 centre, around[4];

void main() {
    gl_Position = position;
    centre = coordinate;
    around[0] = coordinate - vec2(texel.x, 0.0);
    around[1] = coordinate + vec2(texel.x, 0.0);
    around[2] = coordinate - vec2(0.0, texel.y);
    around[3] = coordinate + vec2(0.0, texel.y);
}
