static void in_reverse(void *context, int32_t count, void (*task)(void *data, int32_t index), void *data)
{
    (void)context;
    while (count-- > 0) task(data, count);
}

/* Takes the channels of `out`, and then widths and heights. Prints the bytes of each result. */
int main(int count, char **words)
{
    const p_options options = {3, in_reverse, NULL, NULL};
    for (int word = 2; word < count; word += 2) {
        const int width = atoi(words[word]), height = atoi(words[word + 1]);
        const int row = width * atoi(words[1]), in_stride = width + 3, out_stride = row + 1;
        uint8_t *const in = malloc((size_t)(in_stride * height));
        int32_t *const out = calloc((size_t)(out_stride * height), sizeof *out);
        p_args args;
        p_init(&args);
        args.img = (p_const_image_u8){in + in_stride * (height - 1), width, height, -in_stride};
        for (int y = 0; y < height; y++) {
            for (int x = 0; x < width; x++) {
                in[in_stride * (height - 1 - y) + x] = (uint8_t)((x * x * 31 + y * 1013 + x * y * 7) % 509 / 2);
            }
        }
        if (p_sizes(&args) != P_OK) return 1;
        args.out.pixels = out;
        args.out.stride = out_stride * (ptrdiff_t)sizeof *out;

        /* The byte after the workspace and the gaps in the output must stay as they are. */
        const size_t bytes = p_workspace_bytes(&args, &options);
        unsigned char *const workspace = malloc(bytes + 1);
        for (size_t n = 0; n <= bytes; n++) workspace[n] = 0xA5;
        if (p_run(&args, workspace, bytes, &options) != P_OK || workspace[bytes] != 0xA5) return 2;
        for (int y = 0; y < height; y++) {
            if (out[y * out_stride + row] != 0) return 3;
            fwrite(out + y * out_stride, sizeof *out, (size_t)row, stdout);
        }
        free(in);
        free(out);
        free(workspace);
    }
    return 0;
}
