"""A folder of sound files, with a subfolder per class or none."""

from __future__ import annotations

from feedline.data import Failure
from feedline.formats.audio.decoding import encoded_spec
from feedline.formats.audio.names import AUDIO_SUFFIXES
from feedline.plan.source import IndexedReader
from feedline.sources._class_folders import ADVICE, ClassFolders, FolderReader


class AudioFolder(ClassFolders, kind="audio_folder"):
    """Sounds from a folder, labelled by the subfolder that each is in.

    It gives the columns "audio" (the file's bytes: add audio.Decode) and "label". A folder with no subfolders
    of sounds gives no labels. Classes and files are sorted as text. Hidden files and other kinds are ignored.
    """

    suffixes = AUDIO_SUFFIXES
    noun = "sound"

    def open(self) -> IndexedReader:
        listed = self.listed()
        group = next(group for group in listed.groups if group.count)
        (first,) = listed.root.read_files([group.prefix + group.names[0]], ADVICE)
        spec = encoded_spec(None if isinstance(first, Failure) else first)
        return FolderReader(listed, {"audio": spec}, self.paths)
