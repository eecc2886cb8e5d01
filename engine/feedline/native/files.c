/* Reading many whole files at once. In Python each takes four system calls, and each gives up the GIL. */

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernels.h"

/* `paths` holds one after another, each ended by a 0. A size is -1 for anything but a regular file. */
EXPORT void measure_files(const char *paths, int64_t count, int64_t *sizes) {
    for (int64_t n = 0; n < count; n++, paths += strlen(paths) + 1) {
        struct stat status;
        sizes[n] = stat(paths, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
    }
}

/* A size becomes -1 if the file could not be read, or is shorter by now. */
EXPORT void read_files(const char *paths, int64_t count, int64_t *sizes, const int64_t *buffers) {
    for (int64_t n = 0; n < count; n++, paths += strlen(paths) + 1) {
        int file = sizes[n] < 0 ? -1 : open(paths, O_RDONLY | O_CLOEXEC);
        if (file < 0 || read(file, (void *)buffers[n], sizes[n]) != sizes[n]) sizes[n] = -1;
        if (file >= 0) close(file);
    }
}
