static inline int is_image_size(int64_t width, int64_t height)
{
    return width >= 1 && width <= 65535 && height >= 1 && height <= 65535 && width * height <= 1 << 30;
}

/* Takes an image from the caller, unless it is missing or misaligned, or its rows overlap. */
static int adopt_image(
    struct image *image, const void *pixels, ptrdiff_t stride, ptrdiff_t row_bytes, ptrdiff_t element_bytes)
{
    image->pixels = (char *)(uintptr_t)pixels;
    image->stride = stride ? stride : row_bytes;
    return pixels && (uintptr_t)pixels % (size_t)element_bytes == 0 && stride % element_bytes == 0
        && (image->stride >= row_bytes || image->stride <= -row_bytes);
}

/* Whether an image from `first_output` on starts where an earlier one does. */
static int is_in_place(const void *const *images, int first_output, int count)
{
    for (int output = first_output; output < count; output++) {
        for (int other = 0; other < output; other++) {
            if (images[other] == images[output]) return 1;
        }
    }
    return 0;
}

static inline caller_hooks hooks_or_none(const caller_hooks *given)
{
    caller_hooks hooks = {1, NULL, NULL, NULL};
    if (given) hooks = *given;
    hooks.threads = !hooks.parallel_for || hooks.threads < 1 ? 1 : hooks.threads < 1024 ? hooks.threads : 1024;
    return hooks;
}

static inline uint64_t most_bytes(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static void clear_image(struct image image, size_t row_bytes, int32_t height)
{
    for (int32_t y = 0; y < height; y++) memset(ROW(char, image, y), 0, row_bytes);
}

static inline void swap_images(struct image *a, struct image *b)
{
    const struct image first = *a;
    *a = *b;
    *b = first;
}
