"""Write the recipes in assets/recipes. Each reads example data, so that it also opens as it is."""

from make_examples import DATA, FOLDER, Drawing

from feedline.document.building.recipes import NEEDS
from feedline.document.files.saving import write_document

PHOTOS = ("image_folder", {"path": str(DATA / "photos")})
IMAGENET = ("Normalize", {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]})
CIFAR = ("Normalize", {"mean": [125.3, 123.0, 113.9], "std": [63.0, 62.1, 66.7]})
FLIP = "RandomHorizontalFlip"
COLOURS = (
    "RandomColorAdjust",
    {"brightness": [0.6, 1.4], "contrast": [1.0, 1.0], "saturation": [0.3, 1.7], "hue": [-0.015, 0.015]},
)
FRACTIONS = ("ConvertBoxes", {"source": "xyxy", "target": "cxcywh_fraction"})


def batch(size):
    return "batch", {"batch_size": size}


def centre(resize, crop, interpolation):
    resized = ("Resize", {"size": resize, "interpolation": interpolation, "rounding": "torchvision"})
    return [resized, ("CenterCrop", {"size": crop})]


def moved(scale):
    settings = {"translate": [-0.1, 0.1, -0.1, 0.1], "scale": scale, "resample": "linear", "fill_value": 114}
    return "RandomAffine", {"degrees": 0, **settings}


def imagenet_classic():
    finish = [IMAGENET, "HWC2CHW", batch(64)]
    crop = ("RandomResizedCrop", {"size": 224, "interpolation": "pillinear"})
    about = "Random crops of 224 and flips, as ResNet is trained. Validation takes the centre."
    return (
        "ImageNet classic",
        about,
        "label",
        PHOTOS,
        [crop, FLIP, *finish],
        [*centre(256, 224, "pillinear"), *finish],
    )


def deit():
    train = [
        ("RandomResizedCrop", {"size": 224, "interpolation": "pilcubic"}),
        FLIP,
        (
            "RandAugment",
            {
                "magnitude": 9,
                "num_magnitude_bins": 11,
                "interpolation": "linear",
                "fill_value": [124, 116, 104],
            },
        ),
        IMAGENET,
        ("RandomErasing", {"prob": 0.25, "value": "random"}),
        "HWC2CHW",
        ("OneHot", {"num_classes": 4, "smoothing_rate": 0.1}),
        batch(64),
        "MixUpOrCutMix",
    ]
    about = "RandAugment, erasing, and MixUp or CutMix with smoothed labels, for vision transformers."
    return (
        "DeiT",
        about,
        "label",
        PHOTOS,
        train,
        [*centre(256, 224, "pilcubic"), IMAGENET, "HWC2CHW", batch(64)],
    )


def cifar():
    small, finish = (
        ("Resize", {"size": [32, 32], "interpolation": "pillinear"}),
        [CIFAR, "HWC2CHW", batch(128)],
    )
    train = [small, ("RandomCrop", {"size": 32, "padding": 4}), FLIP, *finish]
    return (
        "CIFAR",
        "Images of 32 x 32, shifted by up to 4 pixels and flipped.",
        "label",
        PHOTOS,
        train,
        [small, *finish],
    )


def yolo():
    finish = [FRACTIONS, "ToTensor", batch(16)]
    small = ("FilterBoxes", {"min_size": 2.0, "max_aspect": 100.0})
    train = [("mosaic", {"image_size": 640}), moved([0.5, 1.5]), small, COLOURS, FLIP, *finish]
    about = "Mosaics of 640, moved, recoloured and flipped. Boxes end as centre and size, in fractions."
    source = ("yolo", {"path": str(DATA / "yolo"), "split": "train"})
    return "YOLO", about, "boxes", source, train, [("Letterbox", {"size": 640}), *finish]


def semantic_segmentation():
    finish = [IMAGENET, "HWC2CHW", batch(8)]
    colours = ("RandomColorAdjust", {name: [0.7, 1.3] for name in ("brightness", "contrast", "saturation")})
    train = [("RandomResizedCrop", {"size": 512, "scale": [0.25, 1.0]}), FLIP, colours, *finish]
    about = "Random crops of 512 and flips, of the image and its mask alike. No border is added."
    source = ("image_folder", {"path": str(DATA / "scenes/images"), "masks": str(DATA / "scenes/masks")})
    return "Semantic segmentation", about, "mask", source, train, [("Resize", {"size": [512, 512]}), *finish]


def pose():
    fit, finish = ("Letterbox", {"size": 640}), ["ToTensor", batch(16)]
    about = "Letterboxes of 640, moved, recoloured and flipped. A flip swaps left and right points."
    source = (
        "coco",
        {"annotations": str(DATA / "poses.json"), "images": str(DATA / "scenes/images"), "keypoints": True},
    )
    return (
        "Pose",
        about,
        "keypoints",
        source,
        [fit, moved([0.75, 1.25]), COLOURS, FLIP, *finish],
        [fit, *finish],
    )


def drawn(title, about, role, source, train, validation):
    d = Drawing()
    train = ["shuffle", "Decode", *train, ("output", {"name": "train"})]
    validation = ["Decode", *validation, ("output", {"name": "validation", "purpose": "eval"})]
    width = max(len(validation), (len(train) + 1) // 2)
    (split,) = d.row(0, 2.4, ("split", {"fractions": [0.9, 0.1]}), after=d.row(0, 0, source)[0])
    last = d.row(1, 0, *train[:width], after=(split, "part0"))[-1]
    d.row(1 + width - len(train[width:]), 1.2, *train[width:], after=last)
    d.row(1, 2.4, *validation, after=(split, "part1"))
    d.note(1, -0.45, about, (680, 70))
    return d.document.replace(extra={"recipe_title": title, NEEDS: ["image", role]})


if __name__ == "__main__":
    (folder := FOLDER.with_name("recipes")).mkdir(exist_ok=True)
    for recipe in (imagenet_classic, deit, cifar, yolo, semantic_segmentation, pose):
        write_document(drawn(*recipe()), folder / f"{recipe.__name__}.feedline")
