"""Images, as pixels or as the bytes of a file."""

from feedline.roles.base import Role


class Image(Role, name="image"):
    is_image = True


class EncodedImage(Image, name="encoded_image"):
    is_file = True
    survives_code = False
