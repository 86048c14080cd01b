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
