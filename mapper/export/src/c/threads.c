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
