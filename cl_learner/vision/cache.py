"""The folder of prepared backbones, and weights that come from a cache before the network."""

import os
from pathlib import Path

from cl_learner.errors import BackboneError

CACHE_VARIABLE = "CL_LEARNER_CACHE"
_WEIGHTS_FILE = "model.safetensors"
_HUB_SECONDS = 5.0


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "cl_learner")
    return Path(os.environ.get(CACHE_VARIABLE) or usual).expanduser()


def fetched_weights(repository: str) -> Path:
    """Where `cl-learner fetch` keeps them."""
    return cache_folder() / "weights" / f"{repository.replace('/', '--')}.safetensors"


def hub_weights(repository: str) -> Path:
    """A Hugging Face model's weights: as fetched, from the hub's own cache, or downloaded."""
    import huggingface_hub as hub

    if (fetched := fetched_weights(repository)).is_file():
        return fetched
    if isinstance(cached := hub.try_to_load_from_cache(repository, _WEIGHTS_FILE), str):
        return Path(cached)
    try:
        # Without a network, the download itself would go on retrying for a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, _WEIGHTS_FILE), timeout=_HUB_SECONDS)
        return Path(hub.hf_hub_download(repository, _WEIGHTS_FILE))
    except Exception as error:  # The hub and its HTTP library each raise their own kinds.
        raise BackboneError(
            f"cannot download {repository} from huggingface.co ({str(error)[:200]}). Without a "
            "network, run `cl-learner fetch` on a connected machine and copy its folder to "
            f"{cache_folder()}, or set `weights` to a local file"
        ) from error
