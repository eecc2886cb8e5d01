import os
import struct

import numpy as np
import pytest

from feedline import DataError
from feedline.formats.images import jpeg
from feedline.formats.images.decoding import decode_image
from feedline.formats.images.loading import whole_jpeg_header
from support.pictures import any_jpeg, encoded, mutated, picture


def vector(content):
    return np.frombuffer(content, np.uint8)


def test_the_frame_of_a_thumbnail_is_not_taken_for_the_images():
    thumbnail, content = encoded(picture(8, 8)), encoded(picture(40, 56))
    segment = b"\xff\xe1" + struct.pack(">H", len(thumbnail) + 8) + b"Exif\0\0" + thumbnail
    content = content[:2] + segment + content[2:]
    assert jpeg.read_header(vector(content))[:2] == (40, 56)
    with pytest.raises(DataError, match="cut off"):
        decode_image(vector(content[:-100]))  # the thumbnail's end marker must not count


@pytest.mark.parametrize("progressive", [False, True])
def test_a_file_cut_anywhere_is_refused(progressive):
    content = encoded(picture(24, 24), progressive=progressive)
    for length in range(3, len(content) - 4):
        with pytest.raises(DataError, match="cut off"):
            whole_jpeg_header(vector(content[:length]))


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content + b"\0" * 100,
        lambda content: content[:-2],
        lambda content: content[:20] + b"\xff\xff" + content[20:],
        lambda content: content[:20] + b"stray" + content[20:],
    ],
    ids=["trailer", "no end marker", "fill bytes", "stray bytes"],
)
def test_harmless_flaws_give_the_clean_files_pixels(change):
    content = encoded(picture(24, 40))
    assert np.array_equal(decode_image(vector(change(content))), decode_image(vector(content)))


def test_a_claim_of_too_many_pixels_is_refused():
    content = bytearray(encoded(picture(8, 8)))
    struct.pack_into(">HH", content, jpeg.read_header(vector(content)).height_offset, 60000, 60000)
    with pytest.raises(DataError, match="past the limit"):
        decode_image(vector(content))


def test_endless_scans_are_refused():
    content = encoded(picture(8, 8), progressive=True)
    last_scan = content[content.rindex(b"\xff\xda") : -2]
    with pytest.raises(DataError, match="scans"):
        decode_image(vector(content[:-2] + last_scan * 2000 + b"\xff\xd9"))


def test_mutated_files_are_refused_or_decode_alike_whole_and_in_part():
    rng = np.random.default_rng(0)
    files = [any_jpeg(rng, *rng.integers(1, 70, 2)) for _ in range(60)]
    decoded = 0
    for number in range(int(os.environ.get("FEEDLINE_FUZZ", 1500))):
        data = vector(mutated(rng, files[number % len(files)]))
        try:
            header = whole_jpeg_header(data)
            if header is None or header.height * header.width > 10**6:
                continue
            pixels = decode_image(data, upright=False)
        except DataError:
            continue
        assert pixels.shape == (header.height, header.width, 3), number
        rows = int(rng.integers(1, header.height + 1))
        whole, part = jpeg.decode(data, header), jpeg.decode(data, header, rows=rows, borrow=True)
        assert (whole is None) == (part is None), number
        assert part is None or np.array_equal(part[:rows], pixels[:rows]), number
        decoded += 1
    assert decoded
