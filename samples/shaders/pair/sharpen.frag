// Moves each pixel away from the mean of its neighbours, whose coordinates come from sharpen.vert.
precision mediump float;
uniform sampler2D img;
uniform float amount;
varying vec2 centre, around[4];

void main() {
    vec4 mean = vec4(0.0), here = texture2D(img, centre);
    for (int i = 0; i < 4; i++) mean += 0.25 * texture2D(img, around[i]);
    gl_FragColor = mix(here, mean, -amount);
}
