"""The usual names of a data set's parts."""

import re

PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_RARER = dict.fromkeys(("dev", "eval", "evaluation", "holdout"), "val")
_FILLERS = ("set", "data", "split", "images", "imgs", "labels", "seg")
_FILLER_ENDING = re.compile(f"({'|'.join(_FILLERS)})$")
_WORDS = re.compile(r"[^\W\d_]+")
_PICTURE_FOLDERS = ("images", "image", "img", "imgs", "photos", "pictures", "jpegimages", "data")


def names_no_class(folder: str) -> bool:
    """Whether it is what an export calls its folders, such as `images` or `valid`."""
    return folder.lower() in _PICTURE_FOLDERS or bool(part_named(folder))


def part_named(name: str) -> str:
    """`train`, `val` or `test` for a name such as Training, val2017, test_set or seg_train."""
    words = [word for word in _WORDS.findall(name.lower()) if word not in _FILLERS]
    word = _FILLER_ENDING.sub("", words[0]) if len(words) == 1 else ""
    return PARTS.get(word) or _RARER.get(word, "")
