static inline int32_t fold_nearest(int64_t position, int32_t length)
{
    return (int32_t)(position < 0 ? 0 : position < length ? position : length - 1);
}

static inline int32_t fold_wrap(int64_t position, int32_t length)
{
    return (int32_t)(position >= 0 && position < length ? position : (position % length + length) % length);
}

static inline int32_t fold_mirror(int64_t position, int32_t length)
{
    const int32_t turn = 2 * length - 2, place = fold_wrap(position, turn ? turn : 1);
    return place < length ? place : turn - place;
}

static inline int32_t fold_reflect(int64_t position, int32_t length)
{
    const int32_t place = fold_wrap(position, 2 * length);
    return place < length ? place : 2 * length - 1 - place;
}

/* How many of the columns 0..count have `scale * x + offset` below `limit`, for a positive scale. */
static inline int32_t columns_below(int64_t limit, int64_t scale, int64_t offset, int32_t count)
{
    const int64_t columns = limit > offset ? (limit - offset + scale - 1) / scale : 0;
    return (int32_t)(columns < count ? columns : count);
}

/* Fills the margins of a row by a border rule. */
static inline void pad_row(
    void *row, ptrdiff_t pixel_bytes, int32_t width, int32_t left, int32_t right, int32_t (*rule)(int64_t, int32_t))
{
    char *const pixels = (char *)row;
    for (int32_t x = -left; x < 0; x++) {
        memcpy(pixels + x * pixel_bytes, pixels + rule(x, width) * pixel_bytes, (size_t)pixel_bytes);
    }
    for (int32_t x = width; x < width + right; x++) {
        memcpy(pixels + x * pixel_bytes, pixels + rule(x, width) * pixel_bytes, (size_t)pixel_bytes);
    }
}

/* Rounds up to whole cache lines. */
static inline uint64_t in_cache_lines(uint64_t bytes)
{
    return (bytes + 63) / 64 * 64;
}

/* Hands out the workspace. Without a start, it only counts. */
struct arena {
    char *start;
    uint64_t used;
};

static inline char *take_bytes(struct arena *arena, uint64_t bytes)
{
    char *const place = arena->start ? arena->start + arena->used : NULL;
    arena->used += in_cache_lines(bytes);
    return place;
}

static inline struct image take_image(struct arena *arena, int32_t width, int32_t height, uint32_t pixel_bytes)
{
    struct image image;
    image.stride = (ptrdiff_t)in_cache_lines((uint64_t)width * pixel_bytes);
    image.pixels = take_bytes(arena, (uint64_t)image.stride * (uint64_t)height);
    return image;
}

/* A line buffer keeps the latest rows of an image that is never in memory as a whole. The margins count elements. */
struct line_shape {
    int32_t element_bytes, rows, left, right;
    /* 1 if there is one more row, for a border's constant. */
    int32_t has_fill;
};

struct line {
    char *origin;
    ptrdiff_t stride;
    int32_t rows;
};

/* Places line buffers in a band's scratch memory, after `head` bytes, and gives the bytes of all. */
static uint64_t place_lines(
    struct line *lines, const struct line_shape *shapes, int count, int32_t columns, char *scratch, size_t head)
{
    uint64_t used = in_cache_lines(head);
    for (int n = 0; n < count; n++) {
        const struct line_shape shape = shapes[n];
        const uint64_t bytes = (uint64_t)shape.element_bytes, left = in_cache_lines((uint64_t)shape.left * bytes);
        /* An odd number of cache lines spreads the rows over the sets of a cache. */
        const uint64_t stride = (left + in_cache_lines((uint64_t)(columns + shape.right) * bytes)) | 64;
        if (lines) {
            lines[n].origin = scratch + used + left;
            lines[n].stride = (ptrdiff_t)stride;
            lines[n].rows = shape.rows;
        }
        used += stride * (uint64_t)(shape.rows + shape.has_fill);
    }
    return used;
}

/* The row may lie above the image, if that wraps. */
static inline void *line_row(const struct line *line, int32_t y)
{
    return line->origin + (ptrdiff_t)((uint32_t)(y + 0x100000) % (uint32_t)line->rows) * line->stride;
}

static inline void *fill_row(const struct line *line)
{
    return line->origin + line->rows * line->stride;
}

static inline void *row_or_fill(const struct line *line, int32_t y, int32_t height)
{
    return y >= 0 && y < height ? line_row(line, y) : fill_row(line);
}

/* Whether a line buffer that runs `lead` rows ahead needs its row `y`, for a band that starts at `top`. */
static inline int is_needed(int32_t y, int32_t lead, int32_t top, int32_t height)
{
    return y >= top - lead && y >= 0 && y < height;
}
