"""Image transforms. Users reach them as `feedline.vision`."""
