"""Turns a class's pictures and videos into samples, and keeps account of the files left over."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from cl_learner.streams.sources import class_name, lazy_sample
from cl_learner.streams.stream import Sample
from cl_learner.streams.summary import counted, left_out
from cl_learner.streams.videos import is_video, video_samples
from cl_learner.vision.files import files_below, is_picture, read_image


class ClassFiles:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._skipped: defaultdict[str, list[Path]] = defaultdict(list)
        self._videos = self._video_frames = 0

    def of_class(self, path: Path) -> list[Sample]:
        """A folder with all that lies below it, or one video. Its name is the label."""
        label = class_name(path.name if path.is_dir() else path.stem, ascii(str(path)))
        if not (samples := self.samples(label, path)) and path.is_dir():
            self.skip("classes without pictures", path)
        return samples

    def samples(self, label: str, path: Path) -> list[Sample]:
        files = files_below(path) if path.is_dir() else [path]
        photos = {file.with_suffix("") for file in files if is_picture(file)}
        samples = []
        for file in files:
            if is_picture(file):
                samples.append(lazy_sample(label, partial(read_image, file), str(file)))
            elif is_video(file) and file.with_suffix("") in photos:
                self.skip("clips beside a photo of the same name, as a phone adds them", file)
            elif is_video(file):
                samples += self._frames(label, file)
            else:
                self.skip_unreadable(file)
        return samples

    def skip(self, reason: str, *paths: Path) -> None:
        self._skipped[reason] += paths

    def skip_unreadable(self, file: Path) -> None:
        kind = f"{file.suffix.lower()} files" if file.suffix else "files without a suffix"
        self.skip(f"{kind}, which are not read" if file.exists() else "links to nothing", file)

    def notes(self) -> list[str]:
        videos = f"{counted(self._videos, 'video')} gave {self._video_frames} evenly spaced frames."
        return [videos] * bool(self._videos) + [
            note
            for reason, paths in self._skipped.items()
            for note in left_out(reason, (path.relative_to(self._root) for path in paths))
        ]

    def _frames(self, label: str, video: Path) -> list[Sample]:
        if frames := video_samples(label, video):
            self._videos += 1
            self._video_frames += len(frames)
        else:
            self.skip("videos that cannot be read", video)
        return frames


def is_lesson(path: Path) -> bool:
    return is_picture(path) or is_video(path)
