"""Writing rows as TFRecord, MindRecord or Parquet: atomically, in order and in bounded memory."""

from feedline.writing.files import SUFFIXES, earlier_shards, shard_paths, write, write_epoch, write_rows

__all__ = ["SUFFIXES", "earlier_shards", "shard_paths", "write", "write_epoch", "write_rows"]
