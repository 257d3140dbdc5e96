"""Gives an outline to each kept picture that was taught without one."""

from collections.abc import Iterable
from dataclasses import replace

from cl_learner.detections import is_background
from cl_learner.errors import NoObjectError
from cl_learner.memory.album import Album
from cl_learner.memory.pictures import Picture, flat_polygons, most_varied
from cl_learner.segmentation.segmenter import Segmenter


class KeptOutlines:
    """An outline follows from its picture alone, and is stored only to save time."""

    def __init__(self, album: Album, segmenter: Segmenter | None) -> None:
        """Without a segmenter, it has only the outlines that are there already."""
        self._album = album
        self._segmenter = segmenter

    def picture(self, name: str) -> Picture | None:
        """With its object's box and outline. None if it shows no object that can be told."""
        picture = self._album.outlined(name)
        if picture.outline is None and self._segmenter:
            self._album.keep_outline(name, picture := _outlined(self._segmenter, picture))
        return picture if picture.outline or not picture.is_whole else None

    def most_varied(self, names: Iterable[str], count: int) -> list[Picture]:
        """Chosen by content alone, so that the order of teaching and merging does not matter."""
        pictures = sorted(filter(None, map(self.picture, names)), key=Picture.record)
        return [pictures[index] for index in most_varied(pictures, count)]

    def object_alone(self, label: str, name: str) -> Picture | None:
        """What a peer gets of a picture. It gets nothing of the background's."""
        if (kept := self._album.picture(name)).cropped:
            return kept
        picture = None if is_background(label) else self.picture(name)
        return picture and picture.object_alone()


def _outlined(segmenter: Segmenter, picture: Picture) -> Picture:
    """A box stays as it was taught. Without one, the object is in the middle."""
    try:
        outline = segmenter.outline(picture.pixels(), None if picture.is_whole else picture.box)
    except NoObjectError:
        return replace(picture, outline=())
    box = outline.box if picture.is_whole else picture.box
    return replace(picture, box=box, outline=flat_polygons(outline))
