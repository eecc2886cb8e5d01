"""`from_recipe`: source text and live objects as native transforms, against the libraries themselves."""
# ruff: noqa: E501 (a recipe a line)

import os
import random
import warnings

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import transforms
from feedline import vision as v
from feedline.transforms.foreign.arithmetic import MAX_ITEMS
from feedline.transforms.foreign.parsing import MAX_TEXT
from support.export_cases import DATA

SCRIPT = """
import argparse, os
from torchvision import transforms as T
os.system("never run")
MEAN, SIDE = [0.5] * 3, 28
parser = argparse.ArgumentParser()
parser.add_argument("--crop-share", default=0.875)

def main(args):
    normalize = T.Normalize(MEAN, std=[x / 255 for x in (51, 51, 51)])
    steps = [T.RandomResizedCrop(SIDE, scale=(0.2, 1), interpolation=3)]
    steps.append(T.RandomApply([T.ColorJitter(0.4, hue=0.1)], p=0.8))
    recipes = {
        "train": T.Compose([*steps, T.ToTensor(), normalize]),
        "val": T.Compose([T.Resize(int(SIDE / args.crop_share)), T.CenterCrop(SIDE), T.ToTensor(), normalize]),
    }
"""


def described(steps):
    return [(each.kind, each.arguments()) for each in steps]


def test_a_script_is_followed_through_its_constants_lists_and_options():
    ending = [v.ToTensor(), v.Normalize([0.5] * 3, [0.2] * 3)]
    crop, jitter, *rest = fl.from_recipe(SCRIPT, name="train")
    assert described([crop, *rest]) == described(
        [v.RandomResizedCrop(28, (0.2, 1), interpolation="pilcubic"), *ending]
    )
    assert (jitter.prob, described(jitter.parts)) == (0.8, described([v.RandomColorAdjust(0.4, hue=0.1)]))
    with pytest.warns(fl.DataWarning, match=r"args\.crop_share = 0\.875"):
        assert fl.from_recipe(SCRIPT, name="val")[0].size == 32
    with pytest.raises(fl.PlanError, match="'train', 'val'"):
        fl.from_recipe(SCRIPT)


@pytest.mark.parametrize(
    "text",
    [
        "transforms.Compose([transforms.RandomHorizontalFlip(0.3), transforms.ToTensor()])",
        "\ufeff    t = T.Compose([\r\n        T.RandomHorizontalFlip(p=.3),  # é\r\n\tT.ToTensor(),\r\n    ])\r\n",
        "[RandomHorizontalFlip(0.3), ToTensor()]",
        "transforms.RandomHorizontalFlip(0.3),\ntransforms.ToTensor(),",
        "    transform=transforms.Compose([transforms.RandomHorizontalFlip(0.3), transforms.ToTensor()]),",
        "from torchvision.transforms import transforms\n"
        "transforms.Compose([transforms.RandomHorizontalFlip(0.3), transforms.ToTensor()])",
        "%matplotlib inline\n!pip install torch\nt = T.Compose([T.RandomHorizontalFlip(0.3), T.ToTensor()])",
        "t = T.Compose([\n        T.RandomHorizontalFlip(0.3), T.ToTensor()\n    ])\n\n    other = 3",
        "v2.Compose([v2.ToImage(), v2.RandomHorizontalFlip(0.3), v2.ToDtype(torch.float32, scale=True)])",
    ],
)
def test_fragments_as_people_copy_them_give_the_same_steps(text):
    assert described(fl.from_recipe(text)) == described([v.RandomHorizontalFlip(0.3), v.ToTensor()])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T.Compose([T.Resize(cfg.size)])", r"value of cfg\.size"),
        ("n = 8\nif small(): n = 4\nT.Resize(n)", "n, which depends on a condition"),
        ("T.Resize(4 if small() else 8)", r"value of 4 if small\(\) else 8"),
        ("n = 8\nif not large(): n = 4\nT.Resize(n)", "n, which depends on a condition"),
        ("n = 8\nmatch kind:\n case 1: n = 4\nT.Resize(n)", "n, which depends on a condition"),
        ("n = 8\ntry: f()\nexcept E: pass\nelse: n = 4\nT.Resize(n)", "n, which depends on a condition"),
        ("s = [T.Resize(8)]\ns.insert(0, T.Pad(1))\nT.Compose(s)", "s, which is changed on line 2"),
        ("T.Compose([T.ElasticTransform(), T.Pad(1), Mine()])", "no counterpart for ElasticTransform; Mine"),
        ("T.RandomEqualize()", "no counterpart for RandomEqualize"),  # ours spreads the levels otherwise
        ("A.Compose([A.Rotate(border_mode=4)])", r"Rotate \(border_mode=4\)"),
        ("A.RandomOrder([A.HorizontalFlip(), A.VerticalFlip()])", "no counterpart for RandomOrder"),
        ("A.Compose([A.ToFloat(), A.Rotate(fill=0.5)])", "fill=0.5 on scaled pixels"),
        ("A.Compose([A.Normalize(), A.ShiftScaleRotate(fill=-1.5)])", "fill=-1.5 on scaled pixels"),
        ("import timm\ntimm.data.create_transform(32, normalize=False)", "normalize=False"),
        ("import timm\ntimm.data.create_transform(32, True, color_jitter_prob=0)", "color_jitter_prob=0"),
        ("import other.transforms as T\nT.Compose([T.Resize(8)])", "holds no transform"),
        ("T.Compose([T.Resize(8)", "line 1.*not valid Python"),
    ],
)
def test_what_cannot_be_converted_is_named(text, message):
    with pytest.raises(fl.PlanError, match=message):
        fl.from_recipe(text)


@pytest.mark.parametrize("arguments", ["p=0.3", "None, None, None, 0.3"])
def test_a_compose_keeps_its_chance(arguments):
    (step,) = fl.from_recipe(f"A.Compose([A.HorizontalFlip(p=1)], {arguments})")
    assert (step.kind, step.prob) == ("RandomApply", 0.3)


def test_a_power_of_whole_numbers_is_whole():
    assert described(fl.from_recipe("T.CenterCrop(2**5)")) == described(fl.from_recipe("T.CenterCrop(32)"))


def test_steps_that_stay_foreign_bring_their_code_and_are_not_run(tmp_path):
    text = f"open({str(tmp_path / 'ran')!r}, 'w')\nK = 3\ndef mine(x): return x * K\n"
    text += "T.Compose([T.Pad(1), T.ElasticTransform(K), mine, T.ToTensor()])"
    with pytest.warns(fl.DataWarning, match="ElasticTransform; mine"):
        _, kept, _ = fl.from_recipe(text, keep_foreign=True)
    assert all(part in kept.function.source for part in ("K = 3", "def mine", "ElasticTransform(3)"))
    assert "open(" not in kept.function.source and not (tmp_path / "ran").exists()


def test_limits():
    recipe = "T.Pad(1)\n"
    assert fl.from_recipe(recipe.ljust(MAX_TEXT, "#"))
    with pytest.raises(fl.PlanError, match="longer than"):
        fl.from_recipe(recipe.ljust(MAX_TEXT + 1, "#"))
    assert fl.from_recipe(f"a = [0] * {MAX_ITEMS - 1}\n{recipe}")
    with pytest.raises(fl.PlanError, match="more than"):
        fl.from_recipe(f"a = [0] * {MAX_ITEMS}\n{recipe}")


def test_damaged_scripts_convert_or_raise_a_plan_error():
    rng, pieces = (
        random.Random(0),
        ["None", "-1", "1e999", "[]", "'a'", "T", "*steps", "{}", "2**99", "(1,)", "SIDE"],
    )
    words = [(k, k + len(word)) for word in ("SIDE", "MEAN", "0.4", "0.8", "steps", "3", "normalize")
             for k in range(len(SCRIPT)) if SCRIPT.startswith(word, k)]  # fmt: skip
    converted = 0
    for _ in range(int(os.environ.get("FEEDLINE_FUZZ", 200))):
        text = SCRIPT
        for start, end in sorted(rng.sample(words, 2), reverse=True):
            text = text[:start] + rng.choice(pieces) + text[end:]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", fl.DataWarning)
            try:
                converted += bool(fl.from_recipe(text, name=rng.choice(["train", "val"]), keep_foreign=True))
            except fl.PlanError:
                continue
    assert converted > 10


IMPORTS = """
import albumentations as A, cv2, timm.data, torch
from torchvision import transforms as T
from torchvision.transforms import v2, InterpolationMode as I
"""
UNITS = "T.ToTensor(), T.Normalize([0.4, 0.5, 0.6], [0.25] * 3)"
FIXED = [
    f"T.Compose([T.Resize(41), T.CenterCrop(32), {UNITS}])",
    f"T.Compose([T.Resize((21, 150), I.BICUBIC), T.CenterCrop((24, 33)), {UNITS}])",
    "T.Compose([T.Resize(40, I.NEAREST, max_size=45), T.Pad((1, 2), 9), T.Grayscale(3), T.PILToTensor()])",
    "T.Compose([T.Resize(30, I.LANCZOS), T.Pad((1, 2, 3, 4), padding_mode='reflect'), T.Grayscale(), T.ToTensor()])",
    "T.Compose([T.ToTensor(), T.Resize(31), T.RandomVerticalFlip(1)])",
    "T.Compose([T.ToTensor(), T.Resize((31, 29), antialias=False), T.Normalize(0.5, 0.5)])",
    "T.Compose([T.PILToTensor(), T.Resize((31, 29), I.NEAREST), T.ConvertImageDtype(torch.float32)])",
    "T.Compose([T.ToPILImage(), T.RandomPosterize(3, 1), T.RandomSolarize(100, 1), T.RandomInvert(1)])",
    "T.ColorJitter((1.2, 1.2))",
    "T.ColorJitter(contrast=(0.7, 0.7))",
    "T.ColorJitter(saturation=(1.5, 1.5))",
    "T.GaussianBlur(5, 1.5)",
    "T.RandomAutocontrast(1)",
    "T.RandomAdjustSharpness(2, 1)",
    "T.RandomRotation((90, 90), expand=True)",
    "v2.Compose([v2.ToImage(), v2.Resize(33), v2.CenterCrop(30), v2.ToDtype(torch.float32, scale=True)])",
    "v2.Compose([v2.Resize(None, max_size=37), v2.ToImage(), v2.ToDtype(torch.float32)])",
    "timm.data.create_transform(32, interpolation='bicubic', crop_pct=0.9)",
    "A.Compose([A.SmallestMaxSize(41), A.CenterCrop(32, 31), A.Normalize(), A.ToTensorV2()])",
    "A.Compose([A.LongestMaxSize(45, interpolation=cv2.INTER_AREA), A.Transpose(p=1), A.ToFloat()])",
    "A.Compose([A.Crop(3, 5, 40, 31), A.Resize(50, 60, cv2.INTER_CUBIC), A.ToGray(p=1), A.InvertImg(p=1)])",
]
RANDOM = [
    "T.Compose([T.RandomResizedCrop(24, (0.3, 1)), T.RandomHorizontalFlip(0.3), T.RandomGrayscale(0.4)])",
    "T.Compose([T.Resize((24, 24)), T.RandomCrop(24, 4), T.RandomApply([T.ColorJitter(0.5, 0.5, 0.5, 0.1)], 0.8)])",
    "T.Compose([T.Resize((24, 24)), T.RandomAffine((10, 40), (0.2, 0.1), (0.8, 1.1), 10), T.ToTensor(), T.RandomErasing(1, ratio=(2, 3))])",
    "v2.Compose([v2.Resize((24, 24)), v2.RandomChoice([v2.RandomRotation((20, 50)), v2.RandomPerspective(p=1)])])",
    "timm.data.create_transform(24, is_training=True, re_prob=0.5, re_mode='pixel')",
    "A.Compose([A.Resize(24, 24), A.RandomRotate90(), A.OneOf([A.VerticalFlip(), A.Rotate((20, 40))], p=0.7)])",
    "A.Compose([A.RandomResizedCrop((24, 24)), A.ShiftScaleRotate(0.2, 0.2, (10, 40), p=1), A.ColorJitter(hue=0.1)])",
]  # fmt: skip


def pictures():
    files = sorted((DATA / "photos").glob("*/*.jpg"))[::17][:4]
    sizes = [(97, 64), (66, 81), (120, 120), (75, 53)]
    return [
        np.array(Image.open(file).convert("RGB").resize(size))
        for file, size in zip(files, sizes, strict=False)
    ]


def both_forms(expression):
    """The library's object, and the native steps from its text and from the object."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    for name in ("torchvision", "timm", "albumentations"):
        pytest.importorskip(name)
    names = {}
    exec(IMPORTS, names)
    thing = eval(expression, names)
    return thing, [fl.from_recipe(IMPORTS + expression), fl.from_recipe(thing)]


def original(thing, expression, image):
    if expression.startswith("A."):
        return np.asarray(thing(image=image)["image"])
    return np.asarray(thing(image if "ToPILImage" in expression else Image.fromarray(image)))


@pytest.mark.peers
@pytest.mark.parametrize("expression", FIXED)
def test_fixed_steps_match_the_original_within_two_levels(expression):
    thing, forms = both_forms(expression)
    for steps in forms:
        for image in pictures():
            (row,) = fl.arrays({"image": image[None]}).map(steps)
            ours, theirs = row["image"], original(thing, expression, image)
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            level = 1 if theirs.max() > 10 else 1 / 255 / (0.22 if theirs.min() < 0 else 1)
            assert np.abs(ours.astype(float) - theirs).max() <= 2.001 * level


@pytest.mark.peers
@pytest.mark.parametrize("expression", RANDOM)
def test_random_steps_match_the_original_in_each_region_s_mean_and_spread(expression):
    thing, forms = both_forms(expression)
    image, count = pictures()[0], 400
    foreign = transforms.Foreign(thing)
    call = fl.ops.Call([fl.TensorSpec(role="image")], fl.ops.Dice.for_rows(0, np.arange(count)))
    theirs = np.array(foreign.run([[image] * count], call)[0], float)

    def regions(images):
        planes = images if images.shape[1] == 3 else np.moveaxis(images, -1, 1)
        return planes.reshape(count, 3, 4, 6, 4, 6).mean((3, 5))

    for steps in forms:
        ours = np.array([row["image"] for row in fl.arrays({"image": [image] * count}).map(steps)], float)
        assert ours.shape == theirs.shape
        a, b = regions(ours), regions(theirs)
        margin = 0.3 * np.maximum(a.std(0), b.std(0)) + 0.01 * np.ptp(theirs)
        assert (np.abs(a.mean(0) - b.mean(0)) < margin).all() and (np.abs(a.std(0) - b.std(0)) < margin).all()
