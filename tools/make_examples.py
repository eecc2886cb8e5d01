"""Write the example pipelines in assets/examples, and the index that the start page shows."""

import json
from pathlib import Path

from feedline.document.files.saving import write_document
from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import IN, OUT, Document, Note, Wire

FOLDER = Path(__file__).resolve().parent.parent / "assets" / "examples"
DATA = FOLDER / "data"
COLUMN, ROW = 240, 240
NORMALIZE = ("Normalize", {"mean": [137.0, 164.0, 155.3], "std": [55.4, 48.7, 64.7]})  # measured on photos/


class Drawing:
    def __init__(self):
        self.document = Document()

    def row(self, column, row, *nodes, after=None):
        """Add a chain from left to right. A node is a kind, or a kind and its parameters. Returns the ids."""
        ids = []
        for offset, node in enumerate(nodes):
            kind, params = (node, {}) if isinstance(node, str) else node
            made = new_node(self.document, kind, ((column + offset) * COLUMN, row * ROW), **params)
            self.document = edits.add(self.document, made)
            if after is not None:
                self.wire(after, made.id)
            ids.append(after := made.id)
        return ids

    def wire(self, source, target, port=IN):
        source = (source, OUT) if isinstance(source, str) else source
        self.document = edits.connect(self.document, Wire(*source, target, port))

    def note(self, column, row, text, size=(200, 190)):
        note = Note(f"note_{len(self.document.notes) + 1}", text, (column * COLUMN, row * ROW), size)
        self.document = edits.add(self.document, note)


def classification(d):
    source = ("image_folder", {"path": str(DATA / "photos")})
    *_, split = d.row(0, -0.2, source, "Decode", ("split", {"fractions": [0.8, 0.2], "stratify": "label"}))
    crop = ("RandomResizedCrop", {"size": 128, "scale": [0.4, 1.0]})
    (shuffle,) = d.row(3, -0.2, "shuffle", after=(split, "part0"))
    finish = [NORMALIZE, "HWC2CHW", ("batch", {"batch_size": 16})]
    d.row(0, 1, crop, "RandomHorizontalFlip", *finish, ("output", {"name": "train"}), after=shuffle)
    evaluation = ("output", {"name": "validation", "purpose": "eval"})
    d.row(
        0,
        2,
        ("Resize", {"size": 144}),
        ("CenterCrop", {"size": 128}),
        *finish,
        evaluation,
        after=(split, "part1"),
    )
    d.note(
        4,
        -0.2,
        "Click a node to see its samples. Change a parameter on the right, and the same samples update.",
        (440, 150),
    )


def detection(d):
    source = (
        "coco",
        {"annotations": str(DATA / "scenes/annotations.json"), "images": str(DATA / "scenes/images")},
    )
    crop = ("RandomResizedCrop", {"size": [192, 256], "scale": [0.5, 1.0]})
    last = d.row(0, 0, source, "shuffle", "Decode", crop, "RandomHorizontalFlip")[-1]
    colour = ("RandomColorAdjust", {"brightness": [0.8, 1.2], "saturation": [0.7, 1.3]})
    d.row(1, 1, colour, "ToTensor", ("batch", {"batch_size": 8}), ("output", {"name": "train"}), after=last)
    d.note(0, 1, "Crops and flips move the boxes with the image. A batch holds them as a TensorList.")


def mosaic(d):
    def source(split):
        return "yolo", {"path": str(DATA / "yolo"), "split": split}

    last = d.row(0, 0, source("train"), "shuffle", "Decode", ("mosaic", {"image_size": 320}))[-1]
    finish = ["ToTensor", ("batch", {"batch_size": 6})]
    d.row(1, 1, "RandomHorizontalFlip", "FilterBoxes", *finish, ("output", {"name": "train"}), after=last)
    evaluation = ("output", {"name": "validation", "purpose": "eval"})
    d.row(0, 2, source("val"), "Decode", ("Letterbox", {"size": 320}), *finish, evaluation)
    d.note(
        4,
        0,
        "Mosaic joins four images and their boxes. Stats shows how many objects its cuts lose.",
        (440, 150),
    )


def segmentation(d):
    source = ("image_folder", {"path": str(DATA / "scenes/images"), "masks": str(DATA / "scenes/masks")})
    rotate = ("RandomRotation", {"degrees": 10, "resample": "linear"})
    last = d.row(0, 0, source, "shuffle", "Decode", rotate, ("RandomCrop", {"size": 192}))[-1]
    d.row(
        1,
        1,
        "RandomHorizontalFlip",
        "ToTensor",
        ("batch", {"batch_size": 8}),
        ("output", {"name": "train"}),
        after=last,
    )
    d.note(
        0, 1, "The mask is paired with its image by name, and gets the same draws. It never gains new values."
    )


def text(d):
    source = ("csv", {"paths": str(DATA / "reviews.csv"), "class_names": {"label": ["negative", "positive"]}})
    tokens = d.row(0, 0, source, ("BasicTokenizer", {"lower_case": True}))[-1]
    (vocab,) = d.row(
        2, 0, ("build_vocab", {"columns": ["text"], "special_tokens": ["<pad>", "<unk>"]}), after=tokens
    )
    buckets = (
        "bucket_by_length",
        {"column": "text", "boundaries": [10, 18, 28], "batch_sizes": 16, "lengths": True},
    )
    ids = d.row(
        1,
        1,
        "shuffle",
        ("Lookup", {"unknown_token": "<unk>"}),
        buckets,
        ("output", {"name": "train"}),
        after=tokens,
    )
    d.wire(vocab, ids[1], "vocab")
    d.note(
        3.2,
        0,
        "The vocabulary is counted from the tokens. Buckets keep padding low: Stats shows how much is left.",
        (390, 110),
    )


def table(d):
    measures = ["temperature", "wind", "humidity"]
    source = ("csv", {"paths": str(DATA / "weather.csv"), "types": dict.fromkeys(measures, "float32")})
    shares = ("split", {"fractions": [0.8, 0.2], "stratify": "label"})
    split = d.row(0, 0, source, ("project", {"columns": [*measures, "label"]}), shares)[-1]
    batch = ("batch", {"batch_size": 32})
    d.row(2, 1.25, "shuffle", batch, ("output", {"name": "train"}), after=(split, "part0"))
    d.row(3, 0, batch, ("output", {"name": "test", "purpose": "eval"}), after=(split, "part1"))
    d.note(0, 1.25, "A year of made-up weather. The label says whether a balloon could fly.", (390, 110))


def records(d):
    source = ("tfrecord", {"paths": str(DATA / "photos.tfrecord")})
    last = d.row(0, 0, source, ("shuffle", {"buffer_size": 1000}), "Decode", ("Resize", {"size": [96, 128]}))[
        -1
    ]
    d.row(
        1,
        1,
        "TrivialAugmentWide",
        ("batch", {"batch_size": 8}),
        ("repeat", {"count": 4}),
        ("output", {"name": "train"}),
        after=last,
    )
    d.note(0, 1, "Records are a stream, so they are shuffled through a buffer. No TensorFlow is needed.")


def chat(d):
    source = ("jsonl", {"paths": str(DATA / "chats.jsonl"), "types": {"messages": "json"}})
    template = ("ChatTemplate", {"model_folder": str(DATA / "chat_model")})
    last = d.row(0, 0, source, "shuffle", template)[-1]
    pack = ("pack", {"length": 256, "method": "best_fit", "positions": True})
    d.row(1, 1, pack, ("batch", {"batch_size": 4}), ("output", {"name": "train"}), after=last)
    d.note(3, 0, "Only the green tokens are learnt: the assistant's words, and the token that ends its turn.")
    d.note(0, 1, "Whole conversations share a block. Stats shows how little of it is padding.")


def sound(d):
    decode = ("DecodeAudio", {"sample_rate": 16000, "mono": True})
    source = ("audio_folder", {"path": str(DATA / "sounds")})
    last = d.row(0, 0, source, "shuffle", decode, ("RandomCropOrPad", {"length": 16000}), "AddNoise")[-1]
    mels = ("MelSpectrogram", {"n_mels": 64, "hop_length": 160})
    mask = ("TimeMasking", {"iid_masks": True, "time_mask_param": 15, "mask_value": -20.0})
    finish = [("batch", {"batch_size": 8}), ("output", {"name": "train"})]
    d.row(0, 1, mels, "AmplitudeToDB", mask, *finish, after=last)
    d.note(5, 0, "Double-click a waveform to listen to it, or a spectrogram to read its values.")


def mistakes(d):
    source = ("image_folder", {"path": str(DATA / "photos")})
    split = d.row(0, -0.2, source, "Decode", ("split", {"fractions": [0.8, 0.2], "stratify": "label"}))[-1]
    crop = ("RandomResizedCrop", {"size": 128, "scale": [0.4, 1.0]})
    (shuffle,) = d.row(3, -0.2, ("shuffle", {"buffer_size": 4}), after=(split, "part0"))
    normalize = ("Normalize", {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]})
    train = ("output", {"name": "train"})
    d.row(0, 1, crop, "cache", normalize, ("batch", {"batch_size": 16}), train, after=shuffle)
    batch = ("batch", {"batch_size": 10, "drop_remainder": True})
    evaluation = ("output", {"name": "validation", "purpose": "eval"})
    scaled = ["Rescale", "Rescale", normalize]
    d.row(0, 2, crop, *scaled, batch, evaluation, after=(split, "part1"))
    advice = "This pipeline runs without an error, and is full of mistakes. Open Problems, and fix each."
    d.note(4, -0.2, advice, (440, 150))


EXAMPLES = [
    (
        classification,
        "Classification",
        "Photos, split into training and validation",
        "mdi6.image-multiple-outline",
    ),
    (detection, "Detection", "COCO boxes that follow their objects", "mdi6.vector-rectangle"),
    (mosaic, "YOLO", "A YOLO folder, with mosaic and letterbox", "mdi6.view-quilt-outline"),
    (segmentation, "Segmentation", "Images and masks, augmented together", "mdi6.shape-outline"),
    (text, "Text", "A vocabulary, and buckets of similar length", "mdi6.text-long"),
    (chat, "Chat", "A chat template, its loss mask, and packing", "mdi6.chat-outline"),
    (sound, "Sound", "From clips to log-mel spectrograms", "mdi6.waveform"),
    (table, "Table", "Typed columns from a CSV file", "mdi6.table"),
    (records, "Records", "A TFRecord stream of encoded images", "mdi6.database-outline"),
    (mistakes, "Mistakes", "Silent mistakes to find and click clean", "mdi6.alert-outline"),
]

if __name__ == "__main__":
    index = []
    for draw, title, description, icon in EXAMPLES:
        draw(drawing := Drawing())
        write_document(drawing.document, FOLDER / f"{draw.__name__}.feedline")
        index.append(
            {"file": f"{draw.__name__}.feedline", "title": title, "description": description, "icon": icon}
        )
    (FOLDER / "index.json").write_text(json.dumps(index, indent=2) + "\n", encoding="utf-8")
