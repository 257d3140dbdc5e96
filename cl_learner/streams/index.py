"""The files of a set with annotation files: finds them by name, and tells each one's part."""

import operator
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from cl_learner.errors import StreamError
from cl_learner.streams.sources import numbered_lines, xml_root
from cl_learner.vision.files import IMAGE_SUFFIXES, is_picture, natural_order, walk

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
DEPTH = 6
# Exports put masks and previews here, under the names of the frames.
_DERIVED = re.compile(r"/(Segmentation(Class|Object)\w*|\w*Visualization)/")


def names_no_class(folder: str) -> bool:
    """Whether it is what an export calls its folders, such as `images` or `valid`."""
    return folder.lower() in _PICTURE_FOLDERS or bool(part_named(folder))


def part_named(name: str) -> str:
    """`train`, `val` or `test` for a name such as Training, val2017, test_set or seg_train."""
    words = [word for word in _WORDS.findall(name.lower()) if word not in _FILLERS]
    word = _FILLER_ENDING.sub("", words[0]) if len(words) == 1 else ""
    return PARTS.get(word) or _RARER.get(word, "")


class FileIndex:
    """Letter case does not count in a name, nor how an accent is composed."""

    def __init__(self, root: Path, file: Path | None = None) -> None:
        self.root = root.resolve()
        self.given = file or self.root
        """What the user named."""
        self.too_deep: list[Path] = []
        self._listings: dict[str, dict[str, str]] = {}
        above = (self.root, *self.root.parents)
        self._archive = next((each for each in above if each.suffix.lower() == ".zip"), None)

    @classmethod
    def around(cls, path: Path) -> "FileIndex":
        """A folder, or the set that an annotation file lies in."""
        if path.is_dir():
            return cls(path)
        folder = path.parent.resolve()
        # A folder of annotations alone belongs with the pictures beside it.
        alone = not any(each.is_dir() or is_picture(each) for each in folder.iterdir())
        apart = fold(folder.name) == "annotations" or (alone and (folder / "../images").is_dir())
        return cls(folder.parent if apart else folder, folder / path.name)

    @cached_property
    def _by_suffix(self) -> defaultdict[str, list[Path]]:
        found = defaultdict(list)
        for here, subfolders, names in walk(self.root):
            if len(here.relative_to(self.root).parts) == DEPTH:
                self.too_deep += (here / name for name in subfolders)
                subfolders.clear()
            for path in (here / name for name in names):
                found[path.suffix.lower()].append(path)
        return found

    def with_suffix(self, *suffixes: str) -> list[Path]:
        found = (path for suffix in suffixes for path in self._by_suffix[suffix])
        return sorted(found, key=natural_order)

    @cached_property
    def xml_roots(self) -> dict[Path, str | None]:
        return {path: xml_root(path) for path in self.with_suffix(".xml")}

    @cached_property
    def pictures(self) -> list[Path]:
        found = self.with_suffix(*IMAGE_SUFFIXES)
        return [path for path in found if not _DERIVED.search("/" + self.short(path))]

    @cached_property
    def has_class_folders(self) -> bool:
        return sum(not names_no_class(name) for name in self._picture_folders) > 1

    def pictures_beside(self, used: Collection[Path]) -> list[Path]:
        """The others in the folder that was given or, if a file was, in the same folders."""
        near = (path for each in {path.parent for path in used} for path in each.iterdir())
        found = self.pictures if self.given == self.root else filter(is_picture, near)
        return sorted((path for path in found if path not in used), key=natural_order)

    def short(self, path: Path | str) -> str:
        return str(path).removeprefix(f"{self.root}/")

    def find(self, folder: Path, name: str) -> Path | None:
        """What a path leads to from that folder, if anything. None leads out of a zip file."""
        name = name.replace("\\", "/")
        start = Path.home() if name.startswith("~/") else folder
        # In strings, as this runs several times for each frame.
        path = os.path.normpath(name if name[:1] == "/" else f"{start}/{name.removeprefix('~/')}")
        if self._archive and not f"{path}/".startswith(f"{self._archive}/"):
            return None
        missing = []
        while not os.path.exists(path):  # noqa: PTH110
            path, step = os.path.split(path)
            missing.append(step)
        for step in reversed(missing):
            if not (path := self._listing(path).get(fold(step), "")):
                return None
        return Path(path)

    def has_picture_named(self, name: str) -> bool:
        return _written(name).name in self._pictures_by_name

    def picture_named(self, name: str, named_in: Path) -> Path | None:
        """Files name their pictures from another folder, another machine, or with no suffix."""
        levels = max(1, len(named_in.parts) - len(self.root.parts))
        for folder in islice(named_in.parents, levels):
            if (path := self.find(folder, name)) and path.is_file() and path != named_in:
                return path
        written, by_name = _written(name), self._pictures_by_name
        found = by_name.get(written.name) or by_name.get(written.stem, [])
        # Label Studio writes the address that it served the picture from.
        if not found and (plain := unquote(name.rpartition("?d=")[2])) != name:
            written = _written(plain)
            found = by_name.get(written.name, [])
        if written.parent.name in self._picture_folders:
            # Its folder is here, so a namesake in another one is another picture.
            found = [path for path in found if written.parent.name in map(fold, path.parts)]

        def likeness(path: Path) -> tuple[int, ...]:
            return (
                _shared_start(_written(str(path)).parts[-2::-1], written.parts[-2::-1]),
                self.part_in(path.parent) == self.part_in(named_in),
                _shared_start(path.parts, named_in.parts),
                names_no_class(path.parent.name),
                name.endswith(path.name),
            )

        best = sorted(found, key=likeness)[-2:] if len(found) > 1 else found
        if len(best) == 2 and likeness(best[0]) == likeness(best[1]):
            raise StreamError(f"{named_in}: {name!r:.200} could be {best[0]} or {best[1]}")
        return best[-1] if best else None

    def part_in(self, path: Path, classes: Iterable[str] = ()) -> str:
        """The last of train, val and test that is a word of the path, but not of a class's name."""
        short = self.short(path)
        words = "" if short.startswith("/") else _words(short)
        for name in map(_words, classes if PARTS.keys() & words.split() else ()):
            words = words.replace(name, "") if " " in name else words
        return next((PARTS[word] for word in reversed(words.split()) if word in PARTS), "")

    def part_of(self, picture: Path, annotation_file: Path, classes: Collection[str]) -> str | None:
        """By a list such as val.txt, or else by a folder's name. None if the lists omit it."""
        if part := self._listed.get(picture):
            return part
        parts = (self.part_in(each.parent, classes) for each in (picture, annotation_file))
        part = next(filter(None, parts), "train")
        scopes = (_scope(path) for path, listed in self._lists.items() if listed == "train")
        return None if part == "train" and any(map(picture.is_relative_to, scopes)) else part

    def _listing(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            readable = Path(folder).is_dir() and os.access(folder, os.R_OK)
            entries = sorted(Path(folder).iterdir()) if readable else []
            self._listings[folder] = {fold(path.name): str(path) for path in entries}
        return self._listings[folder]

    @cached_property
    def _pictures_by_name(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for path in self.pictures:
            by_name[fold(path.name)].append(path)
            by_name[fold(path.stem)].append(path)
        return dict(by_name)

    @cached_property
    def _picture_folders(self) -> set[str]:
        return {fold(each.name) for each in {path.parent for path in self.pictures} - {self.root}}

    @cached_property
    def _lists(self) -> dict[Path, str]:
        lists = {}
        for path in self.with_suffix(".txt"):
            name = path.stem.lower().removeprefix("autosplit_").replace("trainval", "train")
            if (part := part_named(name)) and not self.has_picture_named(path.stem):
                # VOC's lists for other tasks split the pictures in other ways.
                main = path.parent.parent / "Main"
                if (
                    path.parent.parent.name != "ImageSets"
                    or path.parent == main
                    or not main.exists()
                ):
                    lists[path] = part
        return lists

    @cached_property
    def _listed(self) -> dict[Path, str]:
        """A picture on several lists is not taught."""
        return {
            picture: part
            for part in ("train", "val", "test")
            for path in self._lists
            if self._lists[path] == part
            for name in listed_names(path)
            if (picture := self.picture_named(name, path))
        }


def listed_names(path: Path) -> list[str]:
    """The pictures of a list such as val.txt."""
    return [name for _, line in numbered_lines(path) if (name := line.strip("\"',; \t"))]


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


@lru_cache(4096)
def _words(name: str) -> str:
    return " ".join(re.findall("[a-z]+", name.lower()))


def _written(name: str) -> PurePosixPath:
    return PurePosixPath(fold(name).replace("\\", "/"))


def _scope(list_file: Path) -> Path:
    """The folder whose pictures a list splits."""
    return list_file.parents[2 if list_file.parent.parent.name == "ImageSets" else 0]


def _shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    return len(list(takewhile(bool, map(operator.eq, first, second))))
