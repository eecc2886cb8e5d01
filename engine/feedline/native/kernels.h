/* What the C files share. Python calls the exported functions through ctypes, mostly without the GIL. */

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

/* Vector loads may read so many bytes past the last pixel of a row. */
#define ROW_PADDING 32

enum { LINEAR, PILLOW_CUBIC, PILLOW_CUBIC_DOWN_FIRST };

typedef struct {
    int64_t top, left, height, width;
} Box;

/* Cut `region` out of an RGB image, scale it, and write the `window` of that. images.py lays these out. */
typedef struct {
    int64_t source, size; /* the address and length of a JPEG file, or of pixels if the length is 0 */
    int64_t height, width, out;
    Box region;
    int64_t method, scaled_height, scaled_width;
    Box window;
    int64_t mirror;
    int64_t shrink; /* a JPEG is decoded at 1, 1/2, 1/4 or 1/8 of its size, which `height` and `width` then give */
} Job;

/* Gives rows from the top down. Whatever it allocates, its owner frees, since `row` may leave by longjmp. */
typedef struct Rows {
    /* Says which columns of the image will be read, and gives the one that a row starts at. */
    int64_t (*start)(struct Rows *, int64_t left, int64_t right, int64_t *width);
    void (*row)(struct Rows *, int64_t y, uint8_t *into);
    void *memory;
} Rows;

int place(const Job *job, Rows *rows);
int place_jpeg(const Job *job);

enum { FIRST_FRAME = 0xC0, HUFFMAN = 0xC4, SCAN = 0xDA, RESTART_INTERVAL = 0xDD, EXIF = 0xE1 };

static inline int64_t big_endian(const uint8_t *at) { return at[0] << 8 | at[1]; }

/* The coded `data` of a JPEG file, for the pixel columns given. NULL for an unusual file; the caller frees it. */
typedef struct Scan Scan;
Scan *open_scan(const uint8_t *file, int64_t size, const uint8_t *data, int64_t left, int64_t width);
/* An MCU is the blocks of 8x8 values that make one piece of the image. With no `blocks` it is skipped. */
int read_mcu(Scan *scan, int16_t **blocks);
