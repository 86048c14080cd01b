/* The stride is in bytes. */
struct image {
    char *pixels;
    ptrdiff_t stride;
};

#define ROW(type, image, y) ((type *)(void *)((image).pixels + (ptrdiff_t)(y) * (image).stride))

/* A phase stays a function of its own, so that its pointers stay `restrict` and its loop is compiled once. */
#define APART __attribute__((noinline))

static inline uint32_t to_bits(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static inline float from_bits(uint32_t bits)
{
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* M's minimum ignores a NaN, and puts -0 below +0. */
static inline float lesser(float a, float b)
{
    const float number = b == b ? b : a, least = a < number ? a : number;
    return from_bits(to_bits(least) | (a == b ? to_bits(a) : 0u));
}

/* M's maximum ignores a NaN, and puts +0 above -0. */
static inline float greater(float a, float b)
{
    const float number = b == b ? b : a, most = a > number ? a : number;
    return from_bits(to_bits(most) & (a == b ? to_bits(a) : ~0u));
}

/* Converts either way between the bits of an f32 and an integer that is in the same order. */
static inline int32_t ordered_bits(int32_t bits)
{
    return bits ^ (int32_t)((uint32_t)(bits >> 31) >> 1);
}

/* An integer to compare in place of an f32. A NaN gets `worst`, which is the key of another NaN. */
static inline int32_t key_of(float number, int32_t worst)
{
    /* A mask, since GCC does not vectorise a reduction that follows a choice. */
    const int32_t key = ordered_bits((int32_t)to_bits(number)), is_number = -(int32_t)(number == number);
    return (key & is_number) | (worst & ~is_number);
}

/* The nearest integer in 0..=high, for a `high` up to 2^22. The addition rounds, with ties to even. A NaN gives 0. */
static inline int32_t round_up_to(float number, float high)
{
    const float positive = number > 0.0f ? number : 0.0f, clamped = positive < high ? positive : high;
    return (int32_t)(to_bits(clamped + 12582912.0f) - 0x4B400000u);
}

/* The nearest integer in low..=high, for bounds up to 2^22. The addition rounds, with ties to even. A NaN gives 0. */
static inline int32_t round_between(float number, float low, float high)
{
    const float real = number == number ? number : 0.0f;
    const float raised = real > low ? real : low, clamped = raised < high ? raised : high;
    return (int32_t)(to_bits(clamped + 12582912.0f) - 0x4B400000u);
}

static inline int32_t round_to_word(float number)
{
    const float real = number == number ? number : 0.0f;
    const float raised = real > -2147483648.0f ? real : -2147483648.0f;
    const float clamped = raised < 2147483520.0f ? raised : 2147483520.0f;
    return (int32_t)rintf(clamped) | (real > 2147483520.0f ? INT32_MAX : 0);
}

static inline int64_t round_to_long(float number, int64_t low, int64_t high)
{
    const float whole = number == number ? rintf(number) : 0.0f, limit = 9223372036854775808.0f;
    const int64_t integer = whole >= limit ? INT64_MAX : whole <= -limit ? INT64_MIN : (int64_t)whole;
    return integer < low ? low : integer > high ? high : integer;
}

/* M's quotients round down. */
static inline int32_t divide_word_by_positive(int32_t a, int32_t b)
{
    const int32_t sign = a >> 31;
    return sign ^ (int32_t)((uint32_t)(a ^ sign) / (uint32_t)b);
}

static inline int32_t modulo_word_by_positive(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a - (uint32_t)divide_word_by_positive(a, b) * (uint32_t)b);
}

/* M's quotients round down. */
static inline int64_t divide_long_by_positive(int64_t a, int64_t b)
{
    const int64_t sign = a >> 63;
    return sign ^ (int64_t)((uint64_t)(a ^ sign) / (uint64_t)b);
}

static inline int64_t modulo_long_by_positive(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)divide_long_by_positive(a, b) * (uint64_t)b);
}

/* M's quotients round down, and a division by 0 gives 0. Up to 2^22, no f32 quotient rounds to a wrong integer. */
static inline int32_t divide_small(int32_t a, int32_t b)
{
    const float quotient = (float)(b ? a : 0) / (float)(b | (b == 0));
    const int32_t whole = (int32_t)quotient;
    return whole - ((float)whole > quotient);
}

static inline int32_t modulo_small(int32_t a, int32_t b)
{
    return (b ? a : 0) - divide_small(a, b) * b;
}

/* M's quotients round down, and a division by 0 gives 0. No double quotient of words rounds to a wrong integer. */
static inline int32_t divide_word(int32_t a, int32_t b)
{
    const double quotient = (double)(b ? a : 0) / (double)(b | (b == 0));
    const int32_t whole = (int32_t)quotient;
    return whole - ((double)whole > quotient);
}

static inline int32_t modulo_word(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)(b ? a : 0) - (uint32_t)divide_word(a, b) * (uint32_t)b);
}

/* M's quotients round down, and a division by 0 gives 0. */
static inline int64_t divide_long(int64_t a, int64_t b)
{
    if (b == 0 || b == -1) return b ? (int64_t)(0 - (uint64_t)a) : 0;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline int64_t modulo_long(int64_t a, int64_t b)
{
    return b ? (int64_t)((uint64_t)a - (uint64_t)divide_long(a, b) * (uint64_t)b) : 0;
}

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

/* The caller's threads, each with scratch memory whose first cache line says whether its band was finished. */
struct crew {
    caller_hooks options;
    char *scratch;
    size_t band_bytes;
};

static inline int must_stop(const struct crew *crew)
{
    return crew->options.should_stop && crew->options.should_stop(crew->options.context);
}

static inline char *scratch_of(const struct crew *crew, int32_t band)
{
    return crew->scratch + (size_t)band * crew->band_bytes;
}

static inline void *head_of(const struct crew *crew, int32_t band)
{
    return scratch_of(crew, band) + 64;
}

struct job {
    const struct frame *frame;
    const struct crew *crew;
    int (*pass)(const struct frame *, char *, int32_t, int32_t);
    int32_t top, rows, bands;
};

static void work_on_band(void *data, int32_t band)
{
    const struct job *const job = (const struct job *)data;
    const int32_t top = job->top + (int32_t)((int64_t)job->rows * band / job->bands);
    const int32_t bottom = job->top + (int32_t)((int64_t)job->rows * (band + 1) / job->bands);
    *scratch_of(job->crew, band) = (char)job->pass(job->frame, (char *)head_of(job->crew, band), top, bottom);
}

/* Runs a pass on some rows, in bands of at least `least_rows`. Gives the number of bands, or 0 if it was stopped. */
static int32_t share_rows(
    const struct frame *frame, const struct crew *crew, int (*pass)(const struct frame *, char *, int32_t, int32_t),
    int32_t top, int32_t rows, int32_t least_rows)
{
    const int32_t most = rows / least_rows > 1 ? rows / least_rows : 1;
    struct job job = {frame, crew, pass, top, rows, most < crew->options.threads ? most : crew->options.threads};
    if (job.bands > 1) {
        crew->options.parallel_for(crew->options.context, job.bands, work_on_band, &job);
    } else {
        work_on_band(&job, 0);
    }
    for (int32_t band = 0; band < job.bands; band++) {
        if (!*scratch_of(crew, band)) return 0;
    }
    return must_stop(crew) ? 0 : job.bands;
}

/* Each column has 256 counters: for each value, how many of the column's pixels in the window are no greater. */
static void add_to_columns(uint8_t *restrict columns, const uint8_t *row, int32_t count)
{
    for (int32_t x = 0; x < count; x++, columns += 256) {
        const uint8_t pixel = row[x];
        uint8_t value = 0;
        for (int32_t n = 0; n < 256; n++, value++) columns[n] = (uint8_t)(columns[n] + (pixel <= value));
    }
}

/* Moves each column's window down by a row. */
static void move_columns(uint8_t *restrict columns, const uint8_t *entering, const uint8_t *leaving, int32_t count)
{
    for (int32_t x = 0; x < count; x++, columns += 256) {
        const uint8_t in = entering[x], out = leaving[x];
        uint8_t value = 0;
        for (int32_t n = 0; n < 256; n++, value++) columns[n] = (uint8_t)(columns[n] + (in <= value) - (out <= value));
    }
}

/* The pixel of a given rank in each `span` columns. It equals the number of values that are below it. */
static void ranks_of_columns(uint8_t *restrict ranked, const uint8_t *columns, int32_t width, int32_t span, int16_t rank)
{
    int16_t counts[256] = {0};
    for (int32_t x = 0; x + 1 < span; x++) {
        for (int32_t n = 0; n < 256; n++) counts[n] = (int16_t)(counts[n] + columns[256 * x + n]);
    }
    for (int32_t x = 0; x < width; x++, columns += 256) {
        const uint8_t *const entering = columns + 256 * (span - 1);
        uint16_t below = 0;
        for (int32_t n = 0; n < 256; n++) {
            const int16_t count = (int16_t)(counts[n] + entering[n]);
            below = (uint16_t)(below + (count <= rank));
            counts[n] = (int16_t)(count - columns[n]);
        }
        ranked[x] = (uint8_t)below;
    }
}

/* A sum of f32 that is never rounded: base 2^32 digits, in units of 2^-149, whose carries wait until the end. */
struct exact_sum {
    int64_t digits[11];
    /* The sum of the infinities and NaNs. */
    float beyond;
};

/* Adds a finite multiple of 2^-149. */
static inline void add_term(struct exact_sum *sum, double term)
{
    uint64_t bits;
    memcpy(&bits, &term, sizeof bits);
    if (term == 0.0) return;
    const int exponent = (int)(bits >> 52 & 0x7FF) - 1075 + 149, place = exponent < 0 ? 0 : exponent;
    const uint64_t size = ((bits & 0xFFFFFFFFFFFFF) | 0x10000000000000) >> (place - exponent);
    const uint64_t low = (size & 0xFFFFFFFF) << place % 32, high = (size >> 32 << place % 32) + (low >> 32);
    const int64_t sign = term < 0.0 ? -1 : 1;
    sum->digits[place / 32] += sign * (int64_t)(low & 0xFFFFFFFF);
    sum->digits[place / 32 + 1] += sign * (int64_t)(high & 0xFFFFFFFF);
    sum->digits[place / 32 + 2] += sign * (int64_t)(high >> 32);
}

/* A double has 29 more bits than an f32, so it adds 2^10 terms exactly if their exponents differ by at most 19. */
static void add_exactly(struct exact_sum *sum, const float *terms, int32_t count)
{
    for (; count > 0; terms += count < 1024 ? count : 1024, count -= 1024) {
        const int32_t length = count < 1024 ? count : 1024;
        uint32_t least = UINT32_MAX, most = 0;
        for (int32_t n = 0; n < length; n++) {
            /* Just below its own size, a zero wraps round to the greatest. */
            const uint32_t size = to_bits(terms[n]) << 1;
            least = size - 1 < least ? size - 1 : least;
            most = size > most ? size : most;
        }
        int32_t added = 0;
        if (most >> 24 != 0xFF && most >> 24 <= (least >> 24) + 19) {
            double lanes[32] = {0}, total = 0.0;
            for (; added + 32 <= length; added += 32) {
                for (int32_t lane = 0; lane < 32; lane++) lanes[lane] += (double)terms[added + lane];
            }
            for (int32_t lane = 0; lane < 32; lane++) total += lanes[lane];
            for (; added < length; added++) total += (double)terms[added];
            add_term(sum, total);
        }
        for (; added < length; added++) {
            if (fabsf(terms[added]) < INFINITY) add_term(sum, (double)terms[added]);
            else sum->beyond += terms[added];
        }
    }
}

static inline void merge_sums(struct exact_sum *sum, const struct exact_sum *other)
{
    for (int n = 0; n < 11; n++) sum->digits[n] += other->digits[n];
    sum->beyond += other->beyond;
}

/* The nearest f32, with ties to even. */
static float rounded_sum(const struct exact_sum *sum)
{
    uint32_t digits[11];
    int64_t sign = -1, carry;
    if (sum->beyond != 0.0f) return sum->beyond;
    do {
        sign = -sign;
        carry = 0;
        for (int n = 0; n < 11; n++) {
            carry += sign * sum->digits[n];
            digits[n] = (uint32_t)carry;
            carry >>= 32;
        }
    } while (carry != 0);
    /* Two digits hold all the bits that are kept. The last bit also records whether any lower one is set. */
    int low = 9;
    while (low > 0 && digits[low + 1] == 0) low--;
    uint64_t leading = (uint64_t)digits[low + 1] << 32 | digits[low];
    for (int n = 0; n < low; n++) leading |= digits[n] != 0;
    return (float)sign * (float)ldexp((double)(float)leading, 32 * low - 149);
}

/* An unbroken stretch of a row, from `start` to just before `end`. */
struct stretch {
    uint16_t start, end;
    /* An earlier stretch of its region while they are joined, and then the region's number, from 1. */
    uint32_t region;
};

struct regions {
    struct stretch *stretches;
    /* The first stretch of each row, and one past the last. */
    uint32_t *firsts;
    /* By a region's number, whether it has a seed. */
    uint8_t *is_seeded;
    uint32_t count;
    /* Of those that have a seed. */
    uint32_t area;
};

/* Gives the bytes that the regions of any mask need. */
static uint64_t place_regions(struct regions *regions, char *scratch, int32_t width, int32_t height)
{
    struct arena arena = {scratch, 0};
    const uint64_t most = (uint64_t)((width + 1) / 2) * (uint64_t)height;
    regions->stretches = (struct stretch *)(void *)take_bytes(&arena, most * sizeof(struct stretch));
    regions->firsts = (uint32_t *)(void *)take_bytes(&arena, ((uint64_t)height + 1) * sizeof(uint32_t));
    regions->is_seeded = (uint8_t *)take_bytes(&arena, most + 1);
    regions->count = regions->area = 0;
    return arena.used;
}

static inline uint32_t root_of(struct stretch *stretches, uint32_t at)
{
    while (stretches[at].region != at) {
        at = stretches[at].region = stretches[stretches[at].region].region;
    }
    return at;
}

/* Joins the stretches that touch, and numbers the regions in the reading order of their first pixels. */
static void find_regions(struct regions *regions, struct image mask, int32_t width, int32_t height, int32_t diagonal)
{
    struct stretch *const stretches = regions->stretches;
    uint32_t count = 0;
    for (int32_t y = 0; y < height; y++) {
        const uint8_t *const row = ROW(const uint8_t, mask, y);
        const uint32_t first = regions->firsts[y] = count;
        uint32_t above = y > 0 ? regions->firsts[y - 1] : 0;
        for (int32_t x = 0; x < width; x++) {
            if (!row[x]) continue;
            const int32_t start = x;
            const uint8_t *const gap = (const uint8_t *)memchr(row + x, 0, (size_t)(width - x));
            x = gap ? (int32_t)(gap - row) : width;
            stretches[count].start = (uint16_t)start;
            stretches[count].end = (uint16_t)x;
            stretches[count].region = count;
            while (above < first && stretches[above].end + diagonal <= start) above++;
            for (uint32_t other = above; other < first && stretches[other].start < x + diagonal; other++) {
                const uint32_t a = root_of(stretches, other), b = root_of(stretches, count);
                stretches[a < b ? b : a].region = a < b ? a : b;
            }
            count++;
        }
    }
    regions->firsts[height] = count;
    for (uint32_t at = 0; at < count; at++) {
        const uint32_t earlier = stretches[at].region;
        stretches[at].region = earlier == at ? ++regions->count : stretches[earlier].region;
    }
}

/* Writes the regions that have a seed. */
static void grow_seeds(struct regions *regions, struct image seeds, struct image grown, int32_t width, int32_t height)
{
    memset(regions->is_seeded, 0, (size_t)regions->count + 1);
    for (int32_t y = 0; y < height; y++) {
        const uint8_t *const row = ROW(const uint8_t, seeds, y);
        for (uint32_t at = regions->firsts[y]; at < regions->firsts[y + 1]; at++) {
            const struct stretch stretch = regions->stretches[at];
            uint8_t any = regions->is_seeded[stretch.region];
            if (any) continue;
            for (int32_t x = stretch.start; x < stretch.end; x++) any |= row[x];
            regions->is_seeded[stretch.region] = any;
        }
    }
    for (int32_t y = 0; y < height; y++) {
        uint8_t *const row = ROW(uint8_t, grown, y);
        memset(row, 0, (size_t)width);
        for (uint32_t at = regions->firsts[y]; at < regions->firsts[y + 1]; at++) {
            const struct stretch stretch = regions->stretches[at];
            if (!regions->is_seeded[stretch.region]) continue;
            memset(row + stretch.start, 1, (size_t)(stretch.end - stretch.start));
            regions->area += (uint32_t)(stretch.end - stretch.start);
        }
    }
}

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
