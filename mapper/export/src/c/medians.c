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
