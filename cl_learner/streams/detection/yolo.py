"""YOLO's layout: a text file for each picture, with a class number and a shape on each line.

A config, which is Ultralytics' data.yaml or Darknet's obj.data, names the classes and says where
each part's pictures are. Without one, as in labelImg, the nearest list of names counts.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import yaml
from pydantic import BaseModel

from cl_learner.errors import StreamError
from cl_learner.streams.detection.contents import Contents, Tool
from cl_learner.streams.detection.scenes import SHARES
from cl_learner.streams.detection.yolo_lines import LabelFile, Names, annotations_in
from cl_learner.streams.index import PARTS, FileIndex, fold, listed_names, part_named
from cl_learner.streams.sources import class_name, first_bytes, numbered_lines, read_json, read_text
from cl_learner.streams.summary import listed
from cl_learner.vision.files import image_files, is_picture

CONFIG_SUFFIXES = (".yaml", ".yml", ".data")
_MAX_CONFIG_BYTES = 1 << 20
_NAME_FILE = re.compile(r"classes\.txt|_darknet\.labels|.*\.names", re.IGNORECASE)
_USUAL_CONFIGS = ("data.yaml", "dataset.yaml")
_DARKNET_FIELD = re.compile(r"""^ *(\w+) *= *["']?(.*?)["']?(?: +[#;].*)? *$""", re.MULTILINE)
_IMAGES = re.compile(r"^(.*)/(jpeg)?images/", re.IGNORECASE)
_BOX_LINE = re.compile(rb"(?m)^\W{0,3}\d+(\.0+)?([ \t,;]+-?[\d.][-+.\deE]*){4}")
_NAMES_KEY = re.compile(rb"""(?im)(^|[{,\r\xa0\xbf])\s*["']?(names|nc)["']?\s*[:=]""")


class _Category(BaseModel):
    id: int
    name: str


class _LabelStudioNotes(BaseModel):
    categories: list[_Category]


class _Frame(NamedTuple):
    picture: Path
    part: str | None
    labels: Path | None
    names: Names


@dataclass(frozen=True)
class _Config:
    path: Path
    fields: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "_Config":
        text = read_text(path, _MAX_CONFIG_BYTES).replace("\N{NO-BREAK SPACE}", " ")
        try:
            if path.suffix.lower() == ".data":
                fields = dict(_DARKNET_FIELD.findall(text.expandtabs()))
            else:
                # This loader leaves a class named `no` or `007` as it was typed.
                fields = yaml.load(text.expandtabs(2), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise StreamError(f"{path} is not valid YAML: {error}") from error
        items = fields.items() if isinstance(fields, dict) else ()
        return cls(path, {k.lower(): v for k, v in items if v not in ("", "~", "null", "None")})

    @property
    def is_darknet(self) -> bool:
        return self.path.suffix.lower() == ".data"

    @property
    def base(self) -> str:
        return self._path(self.fields.get("path", ""))

    @property
    def places(self) -> list[tuple[str, str]]:
        """Each part, with a folder or a list of its pictures. Those to teach come first."""
        return [
            (part, self._path(place))
            for key, part in PARTS.items()
            for value in [self.fields.get(key, [])]
            for place in (value if isinstance(value, list) else [value])
        ]

    def _path(self, value: object) -> str:
        if not isinstance(value, str):
            raise StreamError(f"{self.path}: `path`, `train`, `val` and `test` must hold paths")
        return value

    def names(self, index: FileIndex) -> Names:
        given, count = self.fields.get("names"), self.fields.get("nc", self.fields.get("classes"))
        if isinstance(given, str):
            if not (file := _locate(index, given, may_have_moved=True)):
                raise StreamError(f"{self.path}: `names` must be a list, or a file that exists")
            given = _read_names(file).by_number
        elif not given and (file := index.find(self.path.parent, "classes.txt")):
            given = _read_names(file).by_number
        if not (given or count):
            raise StreamError(f"{self.path} is not a YOLO config: it has no `names`")
        try:
            count = int(float(count)) if count else len(given or ())
            given = given or [f"class_{number}" for number in range(min(count, 100_000))]
            numbered = given.items() if isinstance(given, dict) else enumerate(given)
            names = {int(number): class_name(name, str(self.path)) for number, name in numbered}
            shape = self.fields.get("kpt_shape", (0, 0))
            points, values = map(int, () if isinstance(shape, str) else shape)
        except (ValueError, TypeError, OverflowError):
            raise StreamError(
                f"{self.path}: `nc`, `kpt_shape` and the keys of `names` must be whole numbers"
            ) from None
        if count != len(names):
            raise StreamError(f"{self.path} says {count} classes, and has {len(names)} names")
        return Names(self.path, names, points * values)


def config_files(index: FileIndex) -> list[Path]:
    """One that lies beside other annotations, and no label file, is for a later conversion."""
    if not index.with_suffix(*CONFIG_SUFFIXES) or _is_folder_of_classes(index):
        return []
    has_labels = any(_label_file(index, each) for each in index.pictures)
    configs = _configs(index, has_labels)
    converted = has_labels or not index.with_suffix(".json", ".xml", ".csv")
    return [each.path for each in configs] if converted else []


def label_files(index: FileIndex) -> list[Path]:
    """A text file beside a picture may be a caption, so that alone does not make a YOLO set."""
    if not index.with_suffix(".txt") or _is_folder_of_classes(index):
        return []
    pairs = _pairs(index)
    apart = any(picture.parent != path.parent for picture, path in pairs.items())
    boxes = not index.has_class_folders and any(map(_has_box, pairs.values()))
    return list(pairs.values()) if apart or boxes or _name_files(index) else []


def loose_label_files(index: FileIndex) -> list[Path]:
    """Those in no usual place, or else their config. Without names, class folders come first."""
    if not any(map(_has_box, index.with_suffix(".txt"))):
        return []
    configs = [each.path for each in _configs(index, has_labels=False)]
    if index.has_class_folders and not (configs or _name_files(index)):
        return []
    files = list(_pairs_by_name(index).values())
    return files and (configs or files)


def _is_folder_of_classes(index: FileIndex) -> bool:
    """Whatever configs, lists of names or captions lie in it."""
    return index.has_class_folders and not any(map(_has_box, index.with_suffix(".txt")))


def read(contents: Contents, files: list[Path]) -> None:
    index = contents.index
    configs = _chosen([_Config.read(p) for p in files if p.suffix.lower() in CONFIG_SUFFIXES])
    frames = [frame for config in configs for frame in _configured(contents, config)]
    if frames and not any(frame.labels for frame in frames):
        pairs = _pairs_by_name(index)
        frames = [frame._replace(labels=pairs.get(frame.picture)) for frame in frames]
    if index.given == index.root:
        # A set that lies beside those with a config counts too, if it has names of its own.
        taken, homes = {frame.picture for frame in frames}, [each.path.parent for each in configs]
        rest = [
            p for p in index.pictures if p not in taken and not any(map(p.is_relative_to, homes))
        ]
        frames += (each for each in _unconfigured(index, rest) if each.names.source or not configs)
    used = {LabelFile(frame.labels, frame.names): None for frame in frames if frame.labels}
    for folder, names in dict.fromkeys((file.path.parent, file.names) for file in used):
        _check_names_beside(contents, folder, names)
    annotations = annotations_in(list(used), contents)
    for picture, part, labels, names in frames:
        # As in YOLO itself, a picture without a file holds no object.
        boxes = annotations[LabelFile(labels, names)] if labels else []
        contents.add(picture, part, boxes, names.source or index.root, SHARES, Tool.DRAWS_UPRIGHT)
    if bare := [index.short(frame.picture) for frame in frames if frame.part and not frame.labels]:
        note = f"Taken as empty, for lack of a label file: {len(bare)} ({listed(bare)})."
        contents.notes.append(note)
    paths = {file.path for file in used}
    near = {path for folder in {each.parent for each in paths} for path in folder.glob("*.txt")}
    near.update(index.with_suffix(".txt") if index.given == index.root else ())
    unused = filter(_has_box, sorted(near - paths))
    contents.leave_out("label files whose picture is missing or not listed", *unused)


def _check_names_beside(contents: Contents, folder: Path, names: Names) -> None:
    """labelImg numbers each folder's classes afresh, and a config may have been typed later."""
    index, known = contents.index, set(names.by_number.values())
    if (path := index.find(folder, "classes.txt")) and path != names.source:
        own = _read_names(path).by_number
        if any(name in known and names.by_number.get(n) != name for n, name in own.items()):
            clash = f"{path} numbers the classes differently from {names.source}"
            if index.given == index.root:
                raise StreamError(f"{clash}. Remove the wrong one, or give the config's path")
            contents.notes.append(f"{clash}, which was given and so decides.")


def _configs(index: FileIndex, has_labels: bool) -> list[_Config]:
    """One below another's folder is a leftover, such as a copy with a training run."""
    found = []
    for path in index.with_suffix(*CONFIG_SUFFIXES):
        usual = has_labels and path.name in _USUAL_CONFIGS
        if usual or _is_config(path, has_labels):
            config = _Config.read(path)
            # A model's own YAML file has `nc` too.
            if usual or "names" in config.fields or ("nc" in config.fields and config.places):
                found.append(config)
    homes = {config.path.parent for config in found}
    return [config for config in found if homes.isdisjoint(config.path.parents[1:])]


def _is_config(path: Path, has_labels: bool = True) -> bool:
    """Beside label files, one that is not text may be it, and must be refused."""
    if b"\0" not in (start := first_bytes(path)):
        return bool(_NAMES_KEY.search(start))
    # Darknet's has a few lines. Many programs call a large binary file .data.
    return has_labels and (path.suffix.lower() != ".data" or len(start) <= 1 << 12)


def _chosen(configs: list[_Config]) -> list[_Config]:
    """One for each folder. Of several, Ultralytics takes the one that is named after it."""
    chosen = []
    for folder in dict.fromkeys(config.path.parent for config in configs):
        here = [config for config in configs if config.path.parent == folder]
        here = [config for config in here if not config.is_darknet] or here
        here = [config for config in here if config.path.stem == folder.stem] or here
        if any(config.fields != here[0].fields for config in here):
            names = listed([config.path.name for config in here])
            raise StreamError(f"{folder} has several YOLO configs, so give one of them: {names}")
        chosen.append(here[0])
    return chosen


def _configured(contents: Contents, config: _Config) -> Iterator[_Frame]:
    index, may_have_moved = _root(contents, config)
    names = config.names(index)
    if not config.places:
        yield from _unconfigured(index, index.pictures, names)
    for part, place in config.places:
        if found := _locate(index, place, may_have_moved):
            if not (place.startswith(("../", "data/")) or index.find(index.root, place)):
                contents.notes.append(f"{config.path.name}: {place} was found at {found}.")
            for picture in _pictures_at(contents, index, found):
                yield _Frame(picture, part, _label_file(index, picture), names)
        elif part == "train":
            raise StreamError(f"{config.path}: `train` names {place!r:.200}, which is missing")
        else:
            contents.leave_out(f"places in {config.path.name} that are missing", place)


def _root(contents: Contents, config: _Config) -> tuple[FileIndex, bool]:
    """The folder that the config's paths start from, and whether to allow for a set that moved."""
    index, first = contents.index, config.places[0][1] if config.places else "."
    for rank, (root, may_have_moved) in enumerate(_possible_roots(index, config)):
        if root and root.is_dir():
            below = index if root == index.root == index.given else FileIndex(root)
            if _locate(below, first, may_have_moved):
                if rank:
                    contents.notes.append(f"{config.path.name}: its paths were read from {root}.")
                return below, may_have_moved
    place = PurePosixPath(config.base, first)
    raise StreamError(f"{config.path}: its pictures should be in {place!s:.200}, which is missing")


def _possible_roots(index: FileIndex, config: _Config) -> Iterator[tuple[Path | None, bool]]:
    """YOLO counts from where it is run, which the file does not say."""
    here = config.path.parent
    # Beside another config, what lies near may be that one's set, so paths count as written.
    alone = not any(_is_rival(config, other) for other in here.iterdir() if other != config.path)
    yield index.find(here, config.base), alone
    # Darknet and YOLOv5 keep their configs one folder below where they are run.
    if config.base or config.is_darknet or here.name == "data":
        yield (root := index.find(here.parent, config.base)), root == here and alone
    yield index.find(Path.cwd(), config.base), False
    if config.base and alone:
        yield _locate(FileIndex(here), config.base, may_have_moved=True), True
        yield here, True


def _is_rival(config: _Config, path: Path) -> bool:
    if path.suffix != config.path.suffix or not path.is_file():
        return False
    try:
        names = _Config.read(path).fields.get("names") if _is_config(path) else None
    except StreamError:
        return True
    return names is not None and names != config.fields.get("names")


def _locate(index: FileIndex, place: str, may_have_moved: bool) -> Path | None:
    """As written or, as a set is often moved from where that was, by the longest end of it."""
    steps = PurePosixPath(place.replace("\\", "/")).parts
    found = index.find(index.root, place)
    # Roboflow writes ../train/images for the folder beside the config.
    if (
        steps[:1] == ("..",)
        and steps[1:]
        and (beside := index.find(index.root, "/".join(steps[1:])))
    ):
        if found and found != beside:
            raise StreamError(f"{index.root}: {place!r:.200} could be {found} or {beside}")
        return beside
    while may_have_moved and not found and len(steps) > 1 and not part_named(steps[0]):
        steps = steps[1:]
        found = index.find(index.root, "/".join(steps))
    return found


def _pictures_at(contents: Contents, index: FileIndex, place: Path) -> list[Path]:
    if place.is_dir():
        return image_files(place)
    if is_picture(place):
        return [place]
    found = {name: index.picture_named(name, place) for name in listed_names(place)}
    missing = (name for name, picture in found.items() if not picture)
    contents.leave_out(f"lines of {place.name} whose picture is missing", *missing)
    return list(filter(None, found.values()))


def _unconfigured(
    index: FileIndex, pictures: Sequence[Path], names: Names | None = None
) -> Iterator[_Frame]:
    pairs = (_pairs(index) or _pairs_by_name(index)) if pictures else {}
    folders = {picture.parent: pairs[picture].parent for picture in pictures if picture in pairs}
    nearest = cache(partial(_nearest_names, index, set(folders.values())))
    for picture in pictures:
        if folder := folders.get(picture.parent):
            path = pairs.get(picture)
            own = names or nearest(folder, picture.parent)
            part = index.part_of(picture, path or picture, own.by_number.values())
            yield _Frame(picture, part, path, own)


def _nearest_names(
    index: FileIndex, label_folders: set[Path], labels: Path, pictures: Path
) -> Names:
    """The list beside the label files or the pictures, or above them. Never another set's."""

    def without_parts(folder: Path) -> list[str]:
        return [step for step in folder.parts if not part_named(step)]

    lists = _name_files(index)
    beside = (
        [p for p in lists if p.parent == each] for each in (labels, pictures, *labels.parents)
    )
    # Splitting a folder into parts leaves its list in one of them.
    split = [p for p in lists if without_parts(p.parent) == without_parts(labels)]
    apart = [p for p in lists if not any(f.is_relative_to(p.parent) for f in label_folders)]
    found = list(map(_read_names, next(filter(None, (*beside, split, apart)), [])))
    if (lists and not found) or any(each.by_number != found[0].by_number for each in found):
        raise StreamError(
            f"{labels}: cannot tell whether {listed(list(map(index.short, lists)))} names these "
            "classes. Keep one list, as classes.txt, beside the label files"
        )
    return found[0] if found else Names(None, {})


def _name_files(index: FileIndex) -> list[Path]:
    """makesense.ai's list is labels.txt. So is labelme's, whose first lines name no class."""
    found = index.with_suffix(".txt", ".labels", ".names")
    return [path for path in found if _NAME_FILE.fullmatch(path.name)] or [
        path
        for path in found
        if path.name == "labels.txt" and b"__ignore__" not in first_bytes(path)
    ]


def _read_names(path: Path) -> Names:
    if not (lines := list(enumerate(numbered_lines(path)))):
        raise StreamError(f"{path} is empty, and should name the classes")
    names = {index: class_name(line, f"{path}, line {n}") for index, (n, line) in lines}
    # Label Studio numbers its classes as it is told to, and states that only in notes.json.
    notes = path.with_name("notes.json")
    if notes.is_file() and b'"Label Studio"' in first_bytes(notes):
        stated = read_json(notes, _LabelStudioNotes, "Label Studio").categories
        if (numbers := [each.id for each in stated]) != list(range(len(stated))):
            if [each.name.strip() for each in stated] != list(names.values()):
                raise StreamError(f"{notes} and {path} differ in their names. Make them agree")
            names = dict(zip(numbers, names.values(), strict=True))
    return Names(path, names)


def _pairs(index: FileIndex) -> dict[Path, Path]:
    return {picture: path for picture in index.pictures if (path := _label_file(index, picture))}


def _pairs_by_name(index: FileIndex) -> dict[Path, Path]:
    """labelImg saves to any folder, and makesense.ai and CVAT export labels without pictures."""
    pairs: dict[Path, Path] = {}
    for path in index.with_suffix(".txt"):
        if index.has_picture_named(path.stem) and _has_box(path):
            picture = index.picture_named(index.short(path.with_suffix(".jpg")), path)
            if picture and pairs.setdefault(picture, path) != path:
                raise StreamError(f"{pairs[picture]} and {path} could both be for {picture}")
    return pairs


def _label_file(index: FileIndex, picture: Path) -> Path | None:
    """At the same place below `labels` as the picture is below the last `images`, or beside it."""
    beside = str(picture.with_suffix(".txt"))
    places = [_IMAGES.sub(r"\1/labels/", beside), beside, _IMAGES.sub(r"\1/annotations/", beside)]
    found = next(
        filter(None, (index.find(index.root, each) for each in dict.fromkeys(places))), None
    )
    return found if found and fold(found.name) != "classes.txt" else None


def _has_box(path: Path) -> bool:
    return bool(_BOX_LINE.search(first_bytes(path, 1024)))
