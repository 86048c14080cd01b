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
