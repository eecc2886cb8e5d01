/* Reading the coefficients of a baseline JPEG file (ITU T.81, F.2.2), in place of libjpeg's own reader.

That one takes a code at a time, and half of all the time. This one mostly takes two, and only counts its way
through blocks beside or above the region. It gives up at anything irregular.
*/

#include "kernels.h"

#ifdef __x86_64__
#define QUICK_SHIFTS __attribute__((target("bmi2")))
#define HAS_QUICK_SHIFTS __builtin_cpu_supports("bmi2")
#else
#define QUICK_SHIFTS
#define HAS_QUICK_SHIFTS 1
#endif
#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(condition, 0)

enum { AC_BITS = 11, DC_BITS = 8, LAST = 63, BEYOND = 128 };
enum { MOST_BLOCKS = 10, MOST_MCU_BYTES = MOST_BLOCKS * 64 * 4, WINDOW = 4 * MOST_MCU_BYTES };

/* What the next bits mean: one coefficient, or a first one and another. A step is a run of zeros plus one. */
typedef union {
    struct {
        uint8_t bits, step;                   /* of both together; no bits if the code is too long */
        uint8_t first_step, first_bits, mask; /* the mask keeps the value's bits that lie past the index */
        int8_t first_value;
        int16_t value;
    };
    uint64_t whole;
} Entry;

typedef struct {
    const uint8_t *counts; /* of the codes with 1 to 16 bits, as in the file, where their symbols follow */
    Entry *entries;
} Code;

struct Scan {
    Code codes[2][4]; /* DC and AC */
    struct {
        Code *dc, *ac;
        unsigned *last_dc;
    } blocks[MOST_BLOCKS];
    unsigned last_dc[4];
    int block_count, mcu_width, columns, column, first_column, last_column;
    int64_t restart_interval, until_restart, restarts;
    const uint8_t *file, *file_end; /* what has not been copied to the window yet */
    int64_t used_bits, held_bytes;
    uint8_t window[WINDOW + MOST_MCU_BYTES + 16];
    Entry dc_entries[4][1 << DC_BITS], ac_entries[4][1 << AC_BITS], narrower[1 << AC_BITS];
};

/* A place past the end stands for that of the DC value, which is written last. */
static const uint8_t ZIGZAG[256] = {0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,
                                    12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6,  7,  14, 21, 28,
                                    35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51,
                                    58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};

/* `known` of the value's bits are given, the sign among them. */
INLINE Entry entry_of(int symbol, int length, int known, int given) {
    int size = symbol & 15, value = given << (size - known);
    if (size && value < 1 << (size - 1)) value -= (1 << size) - 1;
    int step = size || symbol == 0xF0 ? symbol / 16 + 1 : BEYOND;
    return (Entry){{length + size, step, 0, 0, (1 << (size - known)) - 1, 0, value}};
}

/* With `narrower`, the tables of single coefficients for each width below this one, entries hold two. */
static void fill(const uint8_t *counts, int width, Entry *entries, uint8_t first_step, const Entry *narrower) {
    const uint8_t *symbol = counts + 16;
    const Entry *end = entries + (1 << width);
    for (int length = 1; length <= width; length++)
        for (int n = 0; n < counts[length - 1]; n++, symbol++) {
            int size = *symbol & 15, known = size < width - length ? size : width - length;
            int rest = width - length - known, is_usable = (known || !size) && size - known <= 8;
            for (int given = 0; given < 1 << known; given++, entries += 1 << rest) {
                Entry one = is_usable ? entry_of(*symbol, length, known, given) : (Entry){0};
                if (narrower && rest && size < 8 && one.step != BEYOND) {
                    /* Added as one number, since no field overflows into the next. */
                    Entry first = {{one.bits, one.step, one.step, one.bits, 0, one.value, 0}};
                    for (int k = 0; k < 1 << rest; k++)
                        entries[k].whole = first.whole + narrower[(1 << rest) + k].whole;
                } else {
                    one.first_step = first_step;
                    for (int k = 0; k < 1 << rest; k++) entries[k] = one;
                }
            }
        }
    memset(entries, 0, (end - entries) * sizeof *entries);
}

static Code *prepared(Scan *scan, int is_ac, int number) {
    Code *code = &scan->codes[is_ac][number & 3];
    if (number > 3 || !code->counts) return NULL;
    if (code->entries) return code;
    int room = 1 << 16;
    for (int length = 1; length <= 16; length++) room -= code->counts[length - 1] << (16 - length);
    if (room < 0) return NULL;
    code->entries = is_ac ? scan->ac_entries[number] : scan->dc_entries[number];
    for (int width = 1; is_ac && width < AC_BITS; width++)
        fill(code->counts, width, scan->narrower + (1 << width), 0, NULL);
    fill(code->counts, is_ac ? AC_BITS : DC_BITS, code->entries, BEYOND, is_ac ? scan->narrower : NULL);
    return code;
}

/* For what the tables lack. It has no bits if the code is unknown. */
static Entry searched(const uint8_t *counts, uint64_t bits) {
    const uint8_t *symbols = counts + 16;
    for (unsigned length = 1, first = 0; length <= 16; length++) {
        unsigned place = (bits >> (64 - length)) - first, count = counts[length - 1];
        if (place < count) {
            int size = symbols[place] & 15;
            return entry_of(symbols[place], length, size, bits << length >> 1 >> (63 - size));
        }
        symbols += count;
        first = (first + count) * 2;
    }
    return (Entry){0};
}

typedef struct {
    uint64_t bits, count; /* the highest bit comes next */
    const uint8_t *next;
} Reader;

/* Afterwards it holds 56 bits or more. */
INLINE void top_up(Reader *reader) {
    uint64_t more;
    memcpy(&more, reader->next, 8);
    reader->bits |= __builtin_bswap64(more) >> reader->count;
    reader->next += (63 - reader->count) / 8;
    reader->count |= 56;
}

INLINE void drop(Reader *reader, unsigned count) { reader->bits <<= count, reader->count -= count; }

INLINE int taken(Reader *reader, const Entry *entry) {
    int value = entry->value + (reader->bits >> (64 - entry->bits) & entry->mask);
    drop(reader, entry->bits);
    return value;
}

/* The block holds zeros, or is NULL. Each look-up comes before the top-up, so as not to wait for it. */
INLINE int read_block(Reader *reader, const Code *dc, const Code *ac, unsigned *last_dc, int16_t *block) {
    const Entry *entry = dc->entries + (reader->bits >> (64 - DC_BITS)), *entries = ac->entries;
    Entry found;
    top_up(reader);
    if (RARELY(!entry->bits) && !(found = searched(dc->counts, reader->bits), entry = &found)->bits) return 0;
    *last_dc += taken(reader, entry);
    uint64_t at = 0;
    do {
        entry = entries + (reader->bits >> (64 - AC_BITS));
        top_up(reader);
        uint64_t first = at + entry->first_step;
        if (RARELY(!entry->bits)) {
            if (!(found = searched(ac->counts, reader->bits)).bits) return 0;
            at += found.step;
            drop(reader, found.bits);
            if (block) block[ZIGZAG[at]] = found.value;
        } else if (RARELY(first >= LAST && first < BEYOND)) { /* the block is full, so the other is not its own */
            at = first;
            drop(reader, entry->first_bits);
            if (block) block[LAST] = entry->first_value;
        } else {
            at += entry->step;
            int value = taken(reader, entry), first_value = entry->first_value;
            if (block) block[ZIGZAG[at]] = value, block[ZIGZAG[first]] = first_value;
        }
    } while (at < LAST);
    if (block) block[0] = *last_dc;
    return at == LAST || at >= BEYOND;
}

/* Copies up to the next marker, without the zero that the file has after each byte of 255. */
static void move_window(Scan *scan) {
    int64_t used = scan->used_bits / 8, held = scan->held_bytes - used;
    memmove(scan->window, scan->window + used, held);
    while (held < WINDOW && scan->file_end - scan->file > 1) {
        int64_t most = scan->file_end - scan->file - 1;
        if (most > WINDOW - held) most = WINDOW - held;
        const uint8_t *full = memchr(scan->file, 255, most);
        int64_t count = full ? full - scan->file + !full[1] : most;
        memcpy(scan->window + held, scan->file, count);
        held += count;
        scan->file += count + (full && !full[1]);
        if (full && full[1]) break;
    }
    scan->used_bits %= 8;
    scan->held_bytes = held;
}

static int is_at_marker(const Scan *scan) {
    return scan->file_end - scan->file > 1 && scan->file[0] == 255 && scan->file[1];
}

static int restart(Scan *scan) {
    if (8 * scan->held_bytes - scan->used_bits > 7 || !is_at_marker(scan)) return 0;
    if (scan->file[1] != 0xD0 + scan->restarts++ % 8) return 0;
    scan->file += 2;
    scan->used_bits = scan->held_bytes = 0;
    scan->until_restart = scan->restart_interval;
    memset(scan->last_dc, 0, sizeof scan->last_dc);
    return 1;
}

QUICK_SHIFTS int read_mcu(Scan *scan, int16_t **blocks) {
    if (scan->restart_interval && !scan->until_restart && !restart(scan)) return 0;
    scan->until_restart--;
    if (scan->held_bytes - scan->used_bits / 8 < MOST_MCU_BYTES && !is_at_marker(scan)) move_window(scan);
    if (scan->column < scan->first_column || scan->column > scan->last_column) blocks = NULL;
    if (++scan->column == scan->columns) scan->column = 0;
    Reader reader = {0, 0, scan->window + scan->used_bits / 8};
    top_up(&reader);
    drop(&reader, scan->used_bits % 8);
    for (int n = 0; n < scan->block_count; n++) {
        const Code *dc = scan->blocks[n].dc, *ac = scan->blocks[n].ac;
        unsigned *last_dc = scan->blocks[n].last_dc;
        /* Two calls, so that the compiler makes a loop for each. */
        if (!(blocks && blocks[n] ? read_block(&reader, dc, ac, last_dc, blocks[n])
                                  : read_block(&reader, dc, ac, last_dc, NULL)))
            return 0;
    }
    scan->used_bits = 8 * (reader.next - scan->window) - reader.count;
    return scan->used_bits <= 8 * scan->held_bytes;
}

static int note_codes(Scan *scan, const uint8_t *at, const uint8_t *end) {
    while (end - at > 16 && !(*at & 0xEC)) {
        scan->codes[*at / 16][*at % 16].counts = at + 1;
        int size = 17;
        for (int length = 1; length <= 16; length++) size += at[length];
        at += size;
    }
    return at == end;
}

/* Both segments list the components. A single one has MCUs of one block, whatever the frame says. */
static int note_blocks(Scan *scan, const uint8_t *frame, const uint8_t *header) {
    int components = header[0];
    if (components != frame[5] || components > 4) return 0;
    for (int n = 0; n < components; n++) {
        const uint8_t *in_frame = frame + 6 + 3 * n, *in_header = header + 1 + 2 * n;
        int across = components > 1 ? in_frame[1] / 16 : 1, down = components > 1 ? in_frame[1] % 16 : 1;
        Code *dc = prepared(scan, 0, in_header[1] / 16), *ac = prepared(scan, 1, in_header[1] % 16);
        if (*in_frame != *in_header || !dc || !ac || scan->block_count + across * down > MOST_BLOCKS) return 0;
        for (int k = 0; k < across * down; k++, scan->block_count++) {
            scan->blocks[scan->block_count].dc = dc;
            scan->blocks[scan->block_count].ac = ac;
            scan->blocks[scan->block_count].last_dc = scan->last_dc + n;
        }
        if (scan->mcu_width < 8 * across) scan->mcu_width = 8 * across;
    }
    if (scan->block_count) scan->columns = (big_endian(frame + 3) - 1) / scan->mcu_width + 1;
    return scan->block_count;
}

/* The library has checked the segments before `data`, so their lengths fit what they list. */
static int note_segments(Scan *scan, const uint8_t *file, const uint8_t *data) {
    const uint8_t *frame = NULL;
    for (const uint8_t *at = file + 2, *end; data - at >= 4 && at[0] == 255; at = end) {
        int marker = at[1];
        if (big_endian(at + 2) > data - at - 2) return 0;
        end = at + 2 + big_endian(at + 2);
        if (marker == SCAN) return end == data && frame && note_blocks(scan, frame, at + 4);
        if (marker == FIRST_FRAME || marker == FIRST_FRAME + 1) frame = at + 4;
        else if (marker == RESTART_INTERVAL) scan->until_restart = scan->restart_interval = big_endian(at + 4);
        else if (marker == HUFFMAN ? !note_codes(scan, at + 4, end) : marker < SCAN || marker == 255) return 0;
    }
    return 0;
}

Scan *open_scan(const uint8_t *file, int64_t size, const uint8_t *data, int64_t left, int64_t width) {
    Scan *scan = HAS_QUICK_SHIFTS && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? malloc(sizeof *scan) : NULL;
    if (!scan) return NULL;
    memset(scan, 0, offsetof(Scan, dc_entries));
    if (!note_segments(scan, file, data)) return free(scan), NULL;
    scan->file = data;
    scan->file_end = file + size;
    scan->first_column = left / scan->mcu_width;
    scan->last_column = (left + width - 1) / scan->mcu_width;
    return scan;
}
