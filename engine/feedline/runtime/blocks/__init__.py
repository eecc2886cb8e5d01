"""Reading streams in blocks: where rows start, reading ahead, and the order of `block_shuffle`."""
