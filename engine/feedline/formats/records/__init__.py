"""TFRecord, MindRecord and tar."""
