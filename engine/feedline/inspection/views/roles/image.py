"""Images, as pixels or as files."""

from __future__ import annotations

from feedline.data import Failure
from feedline.errors import FeedlineError
from feedline.inspection.views import pictures
from feedline.inspection.views.rendering import Scene, View


class ImageView(View, role="image"):
    order = 0

    def show(self, name: str, scene: Scene) -> bool:
        value, spec = scene.row[name], scene.specs[name]
        if pictures.is_image(value, spec):
            scene.pictures.append(pictures.image_picture(name, value, spec))
        elif pictures.is_encoded(value, spec):
            try:
                scene.pictures.append(pictures.decoded_picture(name, value))
            except FeedlineError as error:
                scene.failure = scene.failure or Failure(error.reason)
        else:
            return False
        return True
