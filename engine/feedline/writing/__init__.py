"""Writing rows as TFRecord, MindRecord or Parquet: atomically, in order and in bounded memory."""

from feedline.writing.files import SUFFIXES, shard_paths, write, write_rows

__all__ = ["SUFFIXES", "shard_paths", "write", "write_rows"]
