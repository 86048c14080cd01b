/* The interface of @source, as mmap exported it. To change it, export the program again.
 *
 *     @name_args args;
 *     @name_init(&args);
 *     ... set the inputs and any parameters ...
 *     if (@name_sizes(&args) != @NAME_OK) puts(args.failure);
 *     ... set the pixels of each output image ...
 *     size_t bytes = @name_workspace_bytes(&args, NULL);
 *     if (@name_run(&args, malloc(bytes), bytes, NULL) != @NAME_OK) puts(args.failure);
 *
 * The functions keep no state and allocate nothing. Calls may overlap if each has its own workspace and outputs.
 */
#ifndef @NAME_EXPORTED_H
#define @NAME_EXPORTED_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum @name_status {
    @NAME_OK = 0,
    /* An image is past the limits, or the sizes do not suit the program. */
    @NAME_BAD_SIZE = 1,
    /* A pointer is null or misaligned, a stride is too short, or an output starts where another image does. */
    @NAME_BAD_ARGUMENT = 2,
    @NAME_SMALL_WORKSPACE = 3,
    /* `should_stop` said so. The outputs then hold anything. */
    @NAME_STOPPED = 4
};

/* In an image, the elements of a pixel lie side by side. `pixels` is the top row, and `stride` the bytes from one row to
 * the next: it may be negative, and 0 means rows without gaps. An output must not overlap any other image.
 * A bool is a byte: any but 0 is read as true, and true is written as 1. Arrays are flat, with the last index fastest. */
@@
typedef struct @name_args @@ @name_args;

/* All of these are optional. Without them, the calling thread does all the work. */
typedef struct @name_options {
    /* The most tasks that `parallel_for` is given at once. The workspace grows with it, and no result depends on it. */
    int32_t threads;
    /* Must call task(data, 0) to task(data, count - 1), in any order and on any threads, and return when all have. */
    void (*parallel_for)(void *context, int32_t count, void (*task)(void *data, int32_t index), void *data);
    /* Is asked after each pass and now and then in long loops, from any of those threads. Not 0 ends the run. */
    int (*should_stop)(void *context);
    void *context;
} @name_options;

/* Gives each parameter its default, and clears all else. */
void @name_init(@name_args *args);

/* Checks the sizes of the inputs, and sets the width and the height of every other image. */
int @name_sizes(@name_args *args);

/* The workspace that a run needs, or 0 if the sizes are bad or it is more than can be addressed. */
size_t @name_workspace_bytes(const @name_args *args, const @name_options *options);

/* Runs the program. The workspace may have any alignment and any contents. */
int @name_run(@name_args *args, void *workspace, size_t workspace_bytes, const @name_options *options);
@@
#ifdef __cplusplus
}
#endif

#endif
