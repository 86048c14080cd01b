/* @source, as mmap exported it. To change it, export the program again.
 *
 * It is C99, for GCC or Clang:
 *
 *     cc @flags -c FILE.c       and link with -lm
 *
 * Add the flag for your processor, such as -march=native. The results are then those of mmap's reference interpreter to
 * the bit, if the threads round to nearest and keep subnormals, as they do unless told otherwise. No flag may let the
 * compiler fuse or reorder f32 operations.
 *
 * `compute` is the program. Each pass goes down the image once. Its phases each compute one row, and keep their latest
 * rows in line buffers for the phases after them.
 */
#include @header

#include <float.h>
#include <math.h>
#include <string.h>

#if defined __FAST_MATH__ || defined __ASSOCIATIVE_MATH__ || defined __RECIPROCAL_MATH__ || defined __NO_SIGNED_ZEROS__ \
    || (defined __FINITE_MATH_ONLY__ && __FINITE_MATH_ONLY__)
#error "This file needs IEEE 754 arithmetic: compile it without -ffast-math, -Ofast or any of their parts."
#endif
#if FLT_EVAL_METHOD < 0 || FLT_EVAL_METHOD == 1 || FLT_EVAL_METHOD == 2
#error "This file needs each float operation rounded on its own: on 32-bit x86, compile it with -msse2 -mfpmath=sse."
#endif

/* Both compilers would otherwise fuse a product into a sum. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off", "no-trapping-math")
#endif

typedef @name_options caller_hooks;
struct frame;

