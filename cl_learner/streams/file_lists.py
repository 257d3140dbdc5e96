"""A folder of file lists in CORe50's style: one list a session, and a test list."""

from pathlib import Path

from cl_learner.errors import StreamError
from cl_learner.inputs import Image
from cl_learner.streams.lists import ListReader, find_entry, session_lists
from cl_learner.streams.options import StreamOptions
from cl_learner.streams.sources import class_name, numbered_lines
from cl_learner.streams.stream import Stream
from cl_learner.vision.files import read_image


def recognises(folder: Path) -> bool:
    return bool(session_lists(folder))


def read(folder: Path, options: StreamOptions) -> Stream:
    pictures = find_entry(folder, "images") or folder

    def read_picture(relative: str) -> Image:
        beside_lists = not (pictures / relative).exists() and (folder / relative).exists()
        return read_image((folder if beside_lists else pictures) / relative)

    labels = find_entry(folder, "labels.txt")
    reader = ListReader(read_picture, read_names(labels) if labels else None)
    sessions = reader.read_sessions(session_lists(folder))
    test_list = find_entry(folder, "test_filelist.txt")
    test = reader.read(test_list) if test_list else []
    unknown_list = find_entry(folder, "unknown_filelist.txt")
    unknown = reader.read(unknown_list, labelled=False) if unknown_list else []
    used = {sample.label for samples in (*sessions, test) for sample in samples}
    if reader.names and reader.names[-1] not in used:
        # A title cannot be told from a name, but it leaves the last name over.
        reader.notes.append(
            f"No list uses the last name in labels.txt, {reader.names[-1]!r}. If "
            f"{reader.names[0]!r} is a title, every class is misnamed: start that line with '# '."
        )
    return Stream(folder.resolve().name, sessions, test, unknown, reader.notes)


def read_names(path: Path) -> list[str]:
    """Return the class names, one a line, in the order of their numbers."""
    lines: dict[str, int] = {}
    for number, line in numbered_lines(path):
        name = class_name(line, f"{path}, line {number}")
        if name in lines:
            raise StreamError(f"{path}, line {number}: {name!r} is on line {lines[name]} too")
        lines[name] = number
    return list(lines)
