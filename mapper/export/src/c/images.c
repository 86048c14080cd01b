/* The stride is in bytes. */
struct image {
    char *pixels;
    ptrdiff_t stride;
};

#define ROW(type, image, y) ((type *)(void *)((image).pixels + (ptrdiff_t)(y) * (image).stride))

/* A phase stays a function of its own, so that its pointers stay `restrict` and its loop is compiled once. */
#define APART __attribute__((noinline))
