"""Pictures on disk."""

import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import IO

import numpy as np
import pi_heif
import PIL.Image
import PIL.ImageOps
from PIL.ExifTags import Base as Tag

from cl_learner.errors import ImageError
from cl_learner.inputs import MAX_PIXELS, Image, check_size
from cl_learner.vision.bit_depth import to_8_bits

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".gif", ".avif", ".heic", ".heif"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pnm"),
)
_STRAY_NAMES = ("__MACOSX", "__pycache__", "@eaDir", "Thumbs.db", "desktop.ini")

pi_heif.register_heif_opener()


def read_image(path: str | Path) -> Image:
    """Return the picture upright and in RGB, or raise ImageError that names the file."""
    try:
        with Path(path).open("rb") as file:
            return decode_image_file(file, str(path))
    except ImageError:
        raise
    except (OSError, ValueError) as error:
        raise ImageError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def decode_image_file(file: IO[bytes], name: str) -> Image:
    """Like read_image, for a file that is already open, such as a member of an archive."""
    try:
        with warnings.catch_warnings():
            # Our own limit is lower, and gives an error instead.
            warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)
            picture = PIL.Image.open(file)
        check_size(*picture.size)
        return _to_rgb(PIL.ImageOps.exif_transpose(picture) or picture)
    except ImageError as error:
        raise ImageError(f"{name}: {error}", error.kind) from error
    except PIL.Image.DecompressionBombError as error:
        message = f"{name}: the image is over the limit of {MAX_PIXELS:,} pixels"
        raise ImageError(message, "too_large") from error
    except PIL.UnidentifiedImageError as error:
        raise ImageError(f"{name}: not a picture in a known format") from error
    except Exception as error:  # Pillow's decoders share no error class.
        raise ImageError(f"{name}: the picture is damaged ({error})") from error


def stored_shape(file: IO[bytes]) -> tuple[tuple[int, int], int]:
    """The width and height as stored, and the EXIF orientation (1 to 8), from the header alone."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            picture = PIL.Image.open(file)
            # PNG's own method would decode the whole picture.
            exif = PIL.Image.Image.getexif(picture)
        # Pillow gives a TIFF's size as it is when upright.
        size = (exif[Tag.ImageWidth], exif[Tag.ImageLength]) if picture.format == "TIFF" else None
        orientation = exif.get(Tag.Orientation, 1)
    except Exception as error:
        raise ImageError(f"the picture's header cannot be read ({error})") from error
    return size or picture.size, int(orientation) if orientation in range(1, 9) else 1


def _to_rgb(picture: PIL.Image.Image) -> Image:
    if picture.mode.startswith("I"):
        # Pillow would clip 16-bit values at 255 instead of scaling them.
        grey = np.asarray(picture).clip(0, 65535).astype(np.uint16)
        picture = PIL.Image.fromarray(to_8_bits(grey))
    if picture.mode in ("RGBA", "LA", "PA") or "transparency" in picture.info:
        white = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(white, picture.convert("RGBA"))
    return np.array(picture.convert("RGB"))


def image_files(folder: str | Path) -> list[Path]:
    """Return the pictures in the folder and below it, in natural order, without strays."""
    return [path for path in files_below(Path(folder)) if is_picture(path)]


def files_below(root: Path) -> list[Path]:
    """In natural order, without strays."""
    found = (here / name for here, _, names in walk(root, _raise) for name in names)
    return sorted(found, key=natural_order)


def walk(
    root: Path, on_error: Callable[[OSError], None] | None = None
) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As os.walk, without strays. Links are followed, but not those that lead back up."""
    for folder, subfolders, names in os.walk(root, onerror=on_error, followlinks=True):
        here = Path(folder)
        above = [each.resolve() for each in (here, *here.parents) if each.is_relative_to(root)]
        subfolders[:] = [
            name
            for name in subfolders
            if not is_stray_name(name)
            and not any(each.is_relative_to((here / name).resolve()) for each in above)
        ]
        yield here, subfolders, [name for name in names if not is_stray_name(name)]


def _raise(error: OSError) -> None:
    raise error


def is_picture(path: PurePath) -> bool:
    """By its own name alone, whatever folders it lies in."""
    return path.name.lower().endswith(IMAGE_SUFFIXES) and not is_stray_name(path.name)


def is_stray(relative: PurePath) -> bool:
    """Whether a file manager or an archiver left this behind, such as `._x.jpg`."""
    return any(map(is_stray_name, relative.parts))


def is_stray_name(name: str) -> bool:
    return name in _STRAY_NAMES or (name.startswith(".") and name != "..")


def natural_order(path: PurePath) -> list[str | int]:
    """A sort key that puts frame 2 before frame 10."""
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
