/* The headers of ordinary JPEG files: whole, in one scan, and with no EXIF data. jpeg.py reads all others. */

#include "kernels.h"

typedef struct {
    int64_t height, width, components, height_offset, scan_offset;
} Header;

static Header read_header(const uint8_t *file, int64_t size) {
    const Header none = {0};
    Header header = none;
    if (size < 4 || big_endian(file) != 0xFFD8 || big_endian(file + size - 2) != 0xFFD9) return none;
    for (int64_t at = 2, end; at + 10 <= size && file[at] == 0xFF; at = end) {
        int marker = file[at + 1];
        end = at + 2 + big_endian(file + at + 2);
        if (marker == SCAN) {
            header.scan_offset = end;
            return end < size && header.width && file[at + 4] == header.components ? header : none;
        }
        if (marker == FIRST_FRAME && !header.height_offset && end >= at + 10)
            header = (Header){big_endian(file + at + 5), big_endian(file + at + 7), file[at + 9], at + 5, 0};
        else if (marker != HUFFMAN && (marker < SCAN || marker == 0xFF))
            break;
        else if (marker == EXIF && !memcmp(file + at + 4, "Exif", 4))
            break;
    }
    return none;
}

/* `files` holds their addresses, and then their sizes. The height is 0 for a file that is not ordinary. */
EXPORT void read_headers(const int64_t *files, int64_t count, Header *headers) {
    for (int64_t n = 0; n < count; n++) headers[n] = read_header((const uint8_t *)files[n], files[count + n]);
}
