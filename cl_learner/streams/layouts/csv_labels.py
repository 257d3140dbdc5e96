"""CSV files of pictures and labels, as people and tools write them."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.streams.index import FileIndex, part_named
from cl_learner.streams.sources import class_name, first_bytes, lazy_sample, read_start, read_text
from cl_learner.streams.stream import Sample, Stream, StreamOptions
from cl_learner.streams.summary import left_out, spelling_notes
from cl_learner.vision.files import IMAGE_SUFFIXES, read_image

SUFFIXES = (".csv", ".tsv")
_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 16
_LABEL_HEADINGS = (
    *("label", "labels", "labelname", "class", "classes", "classname", "category"),
    *("categoryname", "name", "object", "target", "tag", "choice", "classid", "categoryid"),
)
_PART_HEADINGS = ("split", "subset", "partition")
_CORNER_HEADINGS = ("xmin ymin xmax ymax", "x1 y1 x2 y2", "left top right bottom")
# A corner and a size. The first is makesense.ai's.
_SIZE_HEADINGS = ("bboxx bboxy bboxwidth bboxheight", "left top width height")
# Tools differ in what these mean, or some of a box's headings are missing.
_UNCLEAR_HEADINGS = ("x y w h", "x y width height", "xcenter", "bbox", "bboxx", "xmin", "xmax")
_PICTURE_SIZE_HEADINGS = ("imagewidth imageheight", "width height")
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")

Cells = list[str]


@dataclass(frozen=True)
class Entry:
    source: str
    picture: str
    labels: list[str]
    """Empty in an unlabelled row, and maybe several where each class has a column."""
    part: str
    box: tuple[float, ...]
    size: tuple[float, float] | None
    """The picture's, where a table of boxes states it."""


class Table:
    """Raises StreamError unless it has a column of pictures and one of labels."""

    def __init__(self, path: Path, text: str, is_picture: Callable[[str], bool]) -> None:
        self.path = path
        rows = _rows(text, path)
        first, self._file = _first_picture(rows, is_picture, path)
        self._rows, above = rows[first:], rows[:first]
        width = sum(map(bool, self._rows[0][1]))
        has_headings = bool(above) and sum(map(bool, above[-1][1])) >= max(2, width - 1)
        self._headings = above.pop()[1] if has_headings else []
        self._keys = [re.sub(r"[\W_]", "", heading.lower()) for heading in self._headings]
        self.notes = [f"{path.name}, line {n} was taken for a title." for n, _ in above]
        self._others = self._other_columns()
        self._corners = self._corner_columns()
        self._box = self._corners or self._headed(_SIZE_HEADINGS)
        self._unclear = [] if self._box else self._headed(_UNCLEAR_HEADINGS)
        self._size = [n for n in self._headed(_PICTURE_SIZE_HEADINGS) if n not in self._box]
        self._part = next(filter(self._holds_parts, self._others), None)
        self._label, self._ticked = self._label_columns()

    @classmethod
    def read(cls, path: Path, is_picture: Callable[[str], bool]) -> "Table":
        return cls(path, read_text(path), is_picture)

    @classmethod
    def glance(cls, path: Path, is_picture: Callable[[str], bool]) -> "Table | None":
        """From its start alone. None if it is a table of something else."""
        start = read_start(path, _SAMPLE_CHARACTERS)
        try:
            return cls(path, start, is_picture)
        except StreamError:
            return None

    @property
    def has_boxes(self) -> bool:
        return bool(self._box or self._unclear)

    def entries(self) -> Iterator[Entry]:
        if self._unclear:
            raise StreamError(
                f"{self.path}: cannot tell the boxes from `{self._headings[self._unclear[0]]}`. "
                "Give them in pixels, headed xmin, ymin, xmax, ymax or left, top, width, height"
            )
        for number, cells in self._rows:
            source = f"{self.path}, line {number}"
            if self._headings and any(cells[len(self._headings) :]):
                raise StreamError(f"{source} has more cells than there are headings")
            if self._label is None:
                names = [self._headings[n] for n in self._ticked if _is_tick(_cell(cells, n))]
            else:
                names = [name] if (name := _cell(cells, self._label)) else []
            if names and names[0].startswith(("[{", '{"')):
                raise StreamError(f"{source}: the label is JSON; export the set as COCO or YOLO")
            labels = [class_name(name, source) for name in names]
            box = self._box_in(cells, source) if labels and self._box else ()
            picture, part = _cell(cells, self._file), self._part_in(cells, source)
            yield Entry(source, picture, labels, part, box, self._size_in(cells, box, source))

    def _part_in(self, cells: Cells, source: str) -> str:
        name = "" if self._part is None else _cell(cells, self._part)
        if name and not part_named(name):
            raise StreamError(f"{source}: the part must be train, val or test, not {name!r:.80}")
        return part_named(name)

    def _box_in(self, cells: Cells, source: str) -> tuple[float, ...]:
        texts = [_cell(cells, column) for column in self._box]
        if not all(map(_NUMBER.fullmatch, texts)):
            raise StreamError(f"{source}: a box's corners must be numbers, not {texts!r:.80}")
        left, top, x, y = map(_number, texts)
        return (left, top, x - left, y - top) if self._corners else (left, top, x, y)

    def _size_in(
        self, cells: Cells, box: tuple[float, ...], source: str
    ) -> tuple[float, float] | None:
        texts = [_cell(cells, column) for column in self._size]
        if not (box and len(texts) == 2 and any(texts)):
            return None
        if not all(map(_NUMBER.fullmatch, texts)):
            raise StreamError(f"{source}: the picture's size must be numbers, not {texts!r:.80}")
        width, height = map(_number, texts)
        # Some tables give the box's own size under these headings.
        return None if max(abs(width - box[2]), abs(height - box[3])) <= 1 else (width, height)

    def _headed(self, choices: tuple[str, ...]) -> list[int]:
        """The columns of the first choice whose headings are all there."""
        whole = (names for names in map(str.split, choices) if set(names) <= set(self._keys))
        return list(map(self._keys.index, next(whole, [])))

    def _other_columns(self) -> dict[int, set[str]]:
        """The values in each column that has any, but for the pictures'."""
        width = len(self._headings) or None
        values = defaultdict(set)
        for _, cells in self._rows:
            for column, cell in enumerate(cells[:width]):
                if cell and column != self._file:
                    values[column].add(cell)
        return dict(sorted(values.items()))

    def _holds_parts(self, column: int) -> bool:
        key = self._keys[column] if self._keys else ""
        may_be_labels = key in _LABEL_HEADINGS or len(self._others) == 1
        only_parts = all(map(part_named, self._others[column]))
        return key in _PART_HEADINGS or (only_parts and not may_be_labels)

    def _corner_columns(self) -> list[int]:
        if self._headings:
            return self._headed(_CORNER_HEADINGS)
        # RetinaNet's files have no headings: the picture, four corners and the label.
        corners = [1, 2, 3, 4]
        numeric = all(_NUMBER.fullmatch(_cell(self._rows[0][1], n)) for n in corners)
        return corners if numeric and list(self._others)[4:] == [5] else []

    def _label_columns(self) -> tuple[int | None, list[int]]:
        """The one with the label, or else those that tick a class with a 1."""
        free = [n for n in self._others if n not in (self._part, *self._box, *self._unclear)]
        keys = {self._keys[n]: n for n in reversed(free)} if self._keys else {}
        named = [keys[key] for key in _LABEL_HEADINGS if key in keys]
        # A column without a heading is a spreadsheet's row number.
        free = [n for n in free if not self._keys or self._keys[n]]
        if self._keys and len(free) > 1 and all(map(self._holds_ticks, free)):
            return None, free
        if named or len(free) == 1:
            return (named or free)[0], []
        raise StreamError(f"{self.path}: cannot tell which column has the labels; head it `label`")

    def _holds_ticks(self, column: int) -> bool:
        return all(re.fullmatch(r"[01]([.,]0*)?", value) for value in self._others[column])


def heads_boxes(path: Path) -> bool:
    """Whether it has the headings of boxes, which is told without decoding it."""
    lines = first_bytes(path, 1024).lower().translate(None, b"-_").splitlines()
    wanted = [set(each.encode().split()) for each in _CORNER_HEADINGS + _SIZE_HEADINGS]
    return any(each <= set(re.split(rb"\W+", line)) for line in lines for each in wanted)


def _rows(text: str, path: Path) -> list[tuple[int, Cells]]:
    """Each row that is not empty, with its line, split at the separator that suits most rows."""

    def split(text: str, separator: str) -> list[tuple[int, Cells]]:
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True
        )
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        return [(line, cells) for line, cells in rows if any(cells)]

    def regularity(separator: str) -> tuple[int, int]:
        rows = split(text[:_SAMPLE_CHARACTERS], separator)
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        pictures = sum(any(map(_has_picture_suffix, cells)) for _, cells in rows if len(cells) > 1)
        return pictures, max(widths.values(), default=0)

    try:
        return split(text, max(_SEPARATORS, key=regularity))
    except csv.Error as error:
        raise StreamError(f"{path} is not valid CSV: {error}") from error


def _first_picture(
    rows: list[tuple[int, Cells]], is_picture: Callable[[str], bool], path: Path
) -> tuple[int, int]:
    """Its row and its column. A name may lack its suffix, if a picture of that name exists."""
    for names_picture in (_has_picture_suffix, is_picture):
        for index, (_, cells) in enumerate(rows[:20]):
            if len(cells) > 1 and (found := list(filter(names_picture, filter(None, cells)))):
                return index, cells.index(found[0])
    raise StreamError(f"{path} must have a column of picture files, and one of labels")


def _has_picture_suffix(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def _number(cell: str) -> float:
    return float(cell.replace(",", "."))


def _is_tick(cell: str) -> bool:
    return cell.startswith("1")


def _cell(cells: Cells, column: int) -> str:
    return cells[column] if column < len(cells) else ""


def recognises(path: Path) -> bool:
    if path.is_dir():
        return bool(table_files(FileIndex(path), with_boxes=False))
    return path.suffix.lower() in SUFFIXES and path.is_file()


def table_files(index: FileIndex, with_boxes: bool) -> list[Path]:
    """Where folders name the classes, a table without boxes may be a mere index."""
    near = [
        path
        for path in index.with_suffix(*SUFFIXES)
        if len(path.relative_to(index.root).parts) <= 2 and "submission" not in path.name.lower()
    ]
    if near and index.has_class_folders:
        near = [path for path in near if with_boxes and heads_boxes(path)]
    tables = {path: Table.glance(path, index.has_picture_named) for path in near}
    files = [path for path, table in tables.items() if table and table.has_boxes == with_boxes]
    if with_boxes and not files:
        # Reading one that has boxes and is unclear says what it lacks.
        return [path for path in near if not tables[path] and heads_boxes(path)]
    # Passing over an unclear train.csv would leave the other part to be taught.
    return files and files + [p for p in near if not tables[p] and part_named(p.stem) == "train"]


def located(
    index: FileIndex, files: list[Path], notes: list[str]
) -> Iterator[tuple[Entry, Path, str]]:
    """Each row, with its picture and its part."""
    for path in files:
        table = Table.read(path, index.has_picture_named)
        notes += table.notes
        for entry in table.entries():
            if not (picture := index.picture_named(entry.picture, path)):
                raise StreamError(f"{entry.source}: the picture {entry.picture!r:.200} is missing")
            part = entry.part or index.part_in(path) or index.part_in(picture.parent, entry.labels)
            yield entry, picture, part


def read(path: Path, options: StreamOptions) -> Stream:
    index = FileIndex.around(path)
    files = table_files(index, with_boxes=False) if path.is_dir() else [index.given]
    parts: defaultdict[str, list[Sample]] = defaultdict(list)
    skipped: defaultdict[str, list[str]] = defaultdict(list)
    notes: list[str] = []
    labels: dict[Path, list[str]] = {}
    rows = list(located(index, files, notes))
    unused = index.pictures_beside({picture for _, picture, _ in rows})
    skipped["pictures that no row names"] += map(index.short, unused)
    if path.is_dir():
        others = (each for each in index.with_suffix(*SUFFIXES) if each not in files)
        skipped["tables without pictures and labels"] += map(index.short, others)
    for entry, picture, part in rows:
        if len(entry.labels) != 1:
            why = "rows with several labels" if entry.labels else "rows without a label"
            skipped[why].append(entry.picture)
        elif labels.get(picture, entry.labels) != entry.labels:
            raise StreamError(f"{entry.source}: {entry.picture} is {labels[picture][0]!r} above")
        elif picture in labels:
            skipped["rows that repeat another"].append(entry.picture)
        else:
            labels[picture] = entry.labels
            parts[part or "train"].append(
                lazy_sample(entry.labels[0], partial(read_image, picture), entry.source)
            )
    notes += left_out(skipped)
    notes += spelling_notes(label for (label,) in labels.values())
    # One part alone, whatever its name, is there to be taught.
    train = parts["train"] or parts.pop("val", []) or parts.pop("test", [])
    if not train:
        raise StreamError(" ".join([f"{path} has no labelled picture.", *notes]))
    if parts["test"] and parts["val"]:
        notes.append(f"The {len(parts['val'])} validation pictures are not used.")
    name = path.resolve().name if path.is_dir() else path.stem
    return Stream(name, [train], parts["test"] or parts["val"], notes=notes)
