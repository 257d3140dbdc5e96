"""Undoes rosbag2's two kinds of compression: of whole files, and of single messages."""

from contextlib import suppress
from pathlib import Path

import zstandard

MAGIC = b"\x28\xb5\x2f\xfd"
"""No serialized message starts like this, so the metadata need not be asked."""

_MAX_MESSAGE_BYTES = 2**29
_BLOCK_BYTES = 2**16


def unpack_file(packed: Path, target: Path) -> bool:
    """Unpack as much as can be, and return whether no damage was found."""
    with packed.open("rb") as source, target.open("wb") as output:
        try:
            zstandard.ZstdDecompressor().copy_stream(source, output, read_size=_BLOCK_BYTES)
        except zstandard.ZstdError:
            return False
    return True


def unpack_message(data: bytes) -> bytes:
    """Return a damaged message as it is: parsing it then fails, and that is reported."""
    if data.startswith(MAGIC):
        with suppress(zstandard.ZstdError):
            if zstandard.frame_content_size(data) <= _MAX_MESSAGE_BYTES:
                return zstandard.decompress(data, _MAX_MESSAGE_BYTES)
    return data
