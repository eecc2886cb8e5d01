"""Sounds: as a file's bytes, as samples, and as a spectrogram. Their specs have a `sample_rate`."""

from feedline.roles.base import Role


class EncodedAudio(Role, name="encoded_audio"):
    is_file = True
    is_list = True
    survives_code = False


class Audio(Role, name="audio"):
    """Of the shape (..., time). The detail `mu_law` is the number of levels, once it is encoded so."""

    survives_code = False  # a function may resample it, or make features of it


class Spectrogram(Role, name="spectrogram"):
    """Of the shape (..., frequency, time). Its details:

    `hop`, the samples from one frame to the next; `bands`, which is "linear", "htk", "slaney" or "cepstral";
    `low` and `high`, the Hz that they span; `unit`, which is "magnitude", "power", "dB", "other", or
    "complex" for values on a last axis of 2.
    """

    survives_code = False
