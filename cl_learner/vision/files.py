"""Pictures on disk."""

import re
import warnings
from pathlib import Path, PurePath
from typing import IO

import numpy as np
import PIL.Image
import PIL.ImageOps

from cl_learner.errors import ImageError
from cl_learner.inputs import MAX_PIXELS, Image, check_size

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".gif", ".avif"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pnm"),
)
_STRAY_NAMES = ("__MACOSX", "__pycache__", "@eaDir")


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


def _to_rgb(picture: PIL.Image.Image) -> Image:
    if picture.mode.startswith("I"):
        # Pillow would clip 16-bit values at 255 instead of scaling them.
        grey = np.asarray(picture).clip(0, 65535) >> 8
        picture = PIL.Image.fromarray(grey.astype(np.uint8))
    if picture.mode in ("RGBA", "LA", "PA") or "transparency" in picture.info:
        white = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(white, picture.convert("RGBA"))
    return np.array(picture.convert("RGB"))


def image_files(folder: str | Path) -> list[Path]:
    """Return the pictures in the folder and below it, in natural order, without strays."""
    root = Path(folder)
    found = (path for path in root.rglob("*") if is_image_name(path.relative_to(root)))
    return sorted((path for path in found if not path.is_dir()), key=natural_order)


def is_image_name(relative: PurePath) -> bool:
    return relative.suffix.lower() in IMAGE_SUFFIXES and not is_stray(relative)


def is_stray(relative: PurePath) -> bool:
    """Whether a file manager or an archiver left this behind, such as `._x.jpg`."""
    return any(
        part in _STRAY_NAMES or (part.startswith(".") and part != "..") for part in relative.parts
    )


def natural_order(path: PurePath) -> list[str | int]:
    """A sort key that puts frame 2 before frame 10."""
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
