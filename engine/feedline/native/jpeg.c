/* Decoding a region of a JPEG file with the libjpeg-turbo that Pillow has loaded.

Pillow's wheels bring the library but no headers, so the few fields in use are declared here. They open or close
the library's structures in every version of its interface; tests compare their offsets with the real headers.
*/

#include <dlfcn.h>
#include <setjmp.h>

#include "kernels.h"

typedef struct Decoder Decoder;

typedef struct {
    void (*fail)(Decoder *);
    void (*report)(Decoder *, int level);
    void *unused[3];
    int code, values[2];
    char rest[256];
} Errors;

struct Decoder {
    Errors *errors;
    void *unused[2], *owner;
    int unused_state[2];
    const uint8_t **input; /* its first field is the next byte to read */
    unsigned width, height;
    int components, stored_colors, output_colors;
    unsigned scale_numerator, scale_denominator;
    char rest[2048];
};

/* The library calls its stages through pointers, so one can be replaced. They close the decoder's structure. */
typedef struct {
    void *start;
    int (*read_mcu)(Decoder *, int16_t **blocks);
} Entropy;

typedef struct {
    Entropy *entropy;
    void *unused[4];
} Stages;

typedef struct {
    Rows rows;
    Decoder decoder;
    Errors errors;
    jmp_buf escape;
    const Job *job;
    Scan *scan;
    int64_t next_row;
} Reading;

static struct {
    void *(*std_error)(Errors *);
    void (*CreateDecompress)(Decoder *, int version, size_t size);
    void (*destroy_decompress)(Decoder *);
    void (*mem_src)(Decoder *, const uint8_t *, unsigned long);
    int (*read_header)(Decoder *, int needs_image);
    int (*start_decompress)(Decoder *);
    void (*crop_scanline)(Decoder *, unsigned *left, unsigned *width);
    unsigned (*skip_scanlines)(Decoder *, unsigned);
    unsigned (*read_scanlines)(Decoder *, uint8_t **, unsigned);
    int version, size, has_known_stages;
} jpeg;

#define RGB 2
/* Colour is upsampled from the pixels on both sides, and by another rule in very narrow images. */
#define MARGIN 2
#define LEAST_WIDTH 16

static void fail(Decoder *decoder) { longjmp(((Reading *)decoder->owner)->escape, 1); }

/* Negative levels are warnings of damage. What becomes of such a file is left to the plain decoder. */
static void report(Decoder *decoder, int level) {
    if (level < 0) fail(decoder);
}

static void prepare(Reading *reading) {
    memset(reading, 0, sizeof *reading);
    reading->decoder.errors = jpeg.std_error(&reading->errors);
    reading->decoder.owner = reading;
    reading->errors.fail = fail;
    reading->errors.report = report;
}

/* Given a wrong version or size, the library fails, and names the right one first. */
static int expected(int version) {
    static Reading reading;
    prepare(&reading);
    if (!setjmp(reading.escape)) jpeg.CreateDecompress(&reading.decoder, version, 0);
    return reading.errors.values[0];
}

EXPORT int bind_jpeg(const char *pillow_module, int64_t has_known_stages) {
    void *library = dlopen(pillow_module, RTLD_LAZY | RTLD_LOCAL);
#define BIND(name) (*(void **)&jpeg.name = dlsym(library, "jpeg_" #name))
    if (!(library && BIND(std_error) && BIND(CreateDecompress) && BIND(destroy_decompress) && BIND(mem_src) &&
          BIND(read_header) && BIND(start_decompress) && BIND(crop_scanline) && BIND(skip_scanlines) &&
          BIND(read_scanlines)))
        return 0;
    jpeg.has_known_stages = has_known_stages;
    jpeg.version = expected(0);
    int size = expected(jpeg.version);
    jpeg.size = size > (int)offsetof(Decoder, rest) && size <= (int)sizeof(Decoder) ? size : 0;
    return jpeg.size > 0;
}

static int read_own_way(Decoder *decoder, int16_t **blocks) {
    if (!read_mcu(((Reading *)decoder->owner)->scan, blocks)) fail(decoder);
    return 1;
}

static int64_t start(Rows *rows, int64_t left, int64_t right, int64_t *width) {
    Reading *reading = (Reading *)rows;
    Decoder *decoder = &reading->decoder;
    const Job *job = reading->job;
    int64_t margin = right - left < LEAST_WIDTH ? LEAST_WIDTH : MARGIN;
    unsigned first = left > margin ? left - margin : 0;
    unsigned count = (right + margin < job->width ? right + margin : job->width) - first;
    jpeg.crop_scanline(decoder, &first, &count); /* it moves the left edge to that of a block */
    if (jpeg.has_known_stages)
        reading->scan = open_scan((const uint8_t *)job->source, job->size, *decoder->input, first * job->shrink,
                                  count * job->shrink);
    if (reading->scan) ((Stages *)((char *)decoder + jpeg.size) - 1)->entropy->read_mcu = read_own_way;
    *width = count;
    return first;
}

static void row(Rows *rows, int64_t y, uint8_t *into) {
    Reading *reading = (Reading *)rows;
    /* Only the rows above the region are skipped. After several skips the library gives wrong colours. */
    if (y && !reading->next_row) jpeg.skip_scanlines(&reading->decoder, reading->next_row = y);
    for (; reading->next_row <= y; reading->next_row++)
        if (jpeg.read_scanlines(&reading->decoder, &into, 1) != 1) fail(&reading->decoder);
}

static int decode(Reading *reading, const Job *job) {
    Decoder *decoder = &reading->decoder;
    if (setjmp(reading->escape)) return 0;
    jpeg.CreateDecompress(decoder, jpeg.version, jpeg.size);
    jpeg.mem_src(decoder, (const uint8_t *)job->source, job->size);
    jpeg.read_header(decoder, 1);
    const int64_t shrink = job->shrink;
    if (shrink < 1 || 8 % shrink) return 0;
    if ((decoder->height - 1) / shrink + 1 != job->height) return 0;
    if ((decoder->width - 1) / shrink + 1 != job->width) return 0;
    decoder->scale_numerator = 1;
    decoder->scale_denominator = shrink;
    decoder->output_colors = RGB;
    jpeg.start_decompress(decoder);
    return place(job, &reading->rows);
}

/* Each file gets a new decoder: an old one would lend its tables to a file that lacks them. */
int place_jpeg(const Job *job) {
    if (!jpeg.size) return 0;
    Reading reading;
    prepare(&reading);
    reading.job = job;
    reading.rows.start = start;
    reading.rows.row = row;
    int done = decode(&reading, job);
    jpeg.destroy_decompress(&reading.decoder);
    free(reading.rows.memory);
    free(reading.scan);
    return done;
}
