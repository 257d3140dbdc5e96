"""A bag's metadata.yaml. We write version 5, which Humble writes and later releases read."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import yaml

from cl_learner.errors import StreamError
from cl_learner.streams.bags.records import Topic

FILE_NAME = "metadata.yaml"
ROOT_KEY = "rosbag2_bagfile_information"

DEFAULT_QOS = ""
"""Releases spell a QoS profile differently, but all play an empty one as reliable."""


@dataclass(frozen=True)
class Metadata:
    file_names: list[str]
    counts: dict[Topic, int]


def read_metadata(folder: Path) -> Metadata:
    try:
        info = yaml.safe_load((folder / FILE_NAME).read_bytes())[ROOT_KEY]
        counts: dict[Topic, int] = {}
        for entry in info["topics_with_message_count"]:
            topic = Topic(*(str(entry["topic_metadata"][key]) for key in ("name", "type")))
            counts[topic] = counts.get(topic, 0) + int(entry["message_count"])
        # Old versions put the folder's name first. This splits at both kinds of slash.
        names = [PureWindowsPath(path).name for path in info["relative_file_paths"]]
    except FileNotFoundError as error:
        raise StreamError(f"{FILE_NAME} is missing, as after a power cut") from error
    except Exception as error:  # Any value may have any type.
        raise StreamError(f"{FILE_NAME} cannot be read ({type(error).__name__})") from error
    return Metadata(names, counts)


def write_metadata(
    data_file: Path, storage: str, counts: Mapping[Topic, int], start: int, end: int
) -> None:
    def extent() -> dict[str, object]:
        return {
            "starting_time": {"nanoseconds_since_epoch": start},
            "duration": {"nanoseconds": end - start},
            "message_count": sum(counts.values()),
        }

    info = {
        "version": 5,
        "storage_identifier": storage,
        **extent(),
        "topics_with_message_count": [
            {"topic_metadata": _describe(topic), "message_count": count}
            for topic, count in counts.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [data_file.name],
        "files": [{"path": data_file.name, **extent()}],
    }
    text = yaml.safe_dump({ROOT_KEY: info}, sort_keys=False)
    data_file.with_name(FILE_NAME).write_text(text, encoding="utf-8")


def _describe(topic: Topic) -> dict[str, str]:
    return {
        "name": topic.name,
        "type": topic.type,
        "serialization_format": "cdr",
        "offered_qos_profiles": DEFAULT_QOS,
    }
