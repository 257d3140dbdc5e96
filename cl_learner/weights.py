"""Where pretrained weights come from. Only the user, or the list below, ever chooses them."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cl_learner.disk import make_folder, write_atomically
from cl_learner.errors import BackboneError, StorageError
from cl_learner.settings import NOT_GIVEN, WEIGHTS_OF, Recipe, Settings

CACHE_VARIABLE = "CL_LEARNER_CACHE"
DINOV2 = "facebook/dinov2-small"
SEGMENTER = "facebook/sam2.1-hiera-tiny"
THUMBNAIL = "thumbnail_resnet18.untrained"
"""Tao et al.'s network for CIFAR, which is trained from scratch."""
_WEIGHTS_FILE = "model.safetensors"
_HUB_SECONDS = 5.0


class Pin(NamedTuple):
    revision: str
    sha256: str


PINS = {
    "timm/resnet18.a1_in1k": Pin(
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "timm/resnet18.tv_in1k": Pin(
        "bbd144b3e5565108aad885f145491d11bc6ce807",
        "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    ),
    "timm/resnet50.tv_in1k": Pin(
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    ),
    DINOV2: Pin(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    SEGMENTER: Pin(
        "de431c4043854a71d8101e17995dfe596bf101a5",
        "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    ),
}
"""The presets' models, by repository. Stored features depend on these, so never change one."""


def pin_of(backbone: str) -> Pin | None:
    return PINS.get(backbone if backbone == DINOV2 else f"timm/{backbone}")


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "cl_learner")
    return Path(os.environ.get(CACHE_VARIABLE) or usual).expanduser()


def cached_file(key: str, suffix: str) -> Path | None:
    """A file's name ends in its checksum, so that a damaged one is never used."""
    with suppress(OSError):
        for path in cache_folder().glob(f"{key}-*{suffix}"):
            if path.stem == f"{key}-{short_digest(path.read_bytes())}":
                return path
    return None


def keep_in_cache(key: str, suffix: str, data: bytes) -> None:
    # Without a writable cache the only cost is a slower start.
    with suppress(StorageError):
        write_atomically(cache_folder() / f"{key}-{short_digest(data)}{suffix}", data)


def short_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def fetched_weights(repository: str) -> Path:
    """Where `cl-learner fetch` keeps them."""
    return cache_folder() / "weights" / f"{repository.replace('/', '--')}.safetensors"


def hub_weights(repository: str) -> Path:
    """A Hugging Face model's weights: as fetched, from the hub's own cache, or downloaded."""
    import huggingface_hub as hub

    revision, sha256 = PINS.get(repository, ("main", ""))
    # Another program may have cached the same file from another commit.
    pinned, latest = (
        hub.try_to_load_from_cache(repository, _WEIGHTS_FILE, revision=each)
        for each in (revision, "main")
    )
    cached = [Path(each) for each in (pinned, latest) if isinstance(each, str)]
    for path in (fetched_weights(repository), *cached):
        if path.is_file() and (not sha256 or sha256_of(path) == sha256):
            return path
    try:
        # Without a network, the download itself would go on retrying for a minute.
        address = hub.hf_hub_url(repository, _WEIGHTS_FILE, revision=revision)
        hub.get_hf_file_metadata(address, timeout=_HUB_SECONDS)
        if damaged := isinstance(pinned, str):
            Path(str(pinned)).unlink(missing_ok=True)
        path = Path(
            hub.hf_hub_download(
                repository, _WEIGHTS_FILE, revision=revision, force_download=damaged
            )
        )
    except Exception as error:  # The hub and its HTTP library each raise their own kinds.
        raise BackboneError(
            f"cannot download {repository} from huggingface.co ({str(error)[:200]}). Without a "
            "network, run `cl-learner fetch` on a connected machine and copy its folder to "
            f"{cache_folder()}, or set `weights` to a local file"
        ) from error
    if sha256 and sha256_of(path) != sha256:
        raise BackboneError(
            f"the download of {repository} does not have the SHA-256 {sha256}. Try again, or set "
            "`weights` to a local file"
        )
    return path


def given_weights(backbone: str, weights: str) -> Path:
    """The file that a setting names."""
    if weights == NOT_GIVEN:
        raise BackboneError(
            f"the stored learner uses {backbone!r:.80}, which no preset does, and a stored "
            "learner cannot choose what is downloaded. Set `weights` to the file that it was made "
            "with, or give that name as `backbone` to download it"
        )
    if not (path := Path(weights).expanduser()).is_file():
        raise BackboneError(f"the weights file {weights} does not exist")
    return path


def sha256_of(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise BackboneError(f"cannot read the weights file {path}: {error.strerror}") from error


def remember_weights(settings: Settings, fingerprint: str) -> None:
    """Keep the user's own choice of weights, which have that fingerprint, for `recall_weights`."""
    files = {name: getattr(settings, name) for name in WEIGHTS_OF.values()}
    shipped = all(_is_shipped(getattr(settings, backbone)) for backbone in WEIGHTS_OF)
    if NOT_GIVEN in files.values() or (shipped and not any(files.values())):
        return
    # Without a writable cache the only cost is having to give them again.
    with suppress(StorageError, OSError):
        make_folder(folder := _own_folder(settings, fingerprint))
        for name, file in files.items():
            if file and not any(folder.glob(f"{name}*")):
                # A copy, as the user's file may move or be overwritten. timm goes by its suffix.
                source = Path(file).expanduser()
                write_atomically(folder / f"{name}{source.suffix}", source.read_bytes())


def recall_weights(recipe: Recipe, fingerprint: str) -> dict[str, str]:
    """A stored learner's `weights` and `joined_weights` on this machine."""
    folder, values = _own_folder(recipe, fingerprint), {}
    for backbone, name in WEIGHTS_OF.items():
        may_download = folder.is_dir() or _is_shipped(getattr(recipe, backbone))
        values[name] = str(min(folder.glob(f"{name}*"), default="" if may_download else NOT_GIVEN))
    return values


def _is_shipped(backbone: str) -> bool:
    return backbone in ("", THUMBNAIL) or pin_of(backbone) is not None


def _own_folder(recipe: Recipe, fingerprint: str) -> Path:
    key = ascii([recipe.backbone, recipe.joined_backbone, fingerprint])
    return cache_folder() / "own" / hashlib.sha256(key.encode()).hexdigest()[:32]
