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
