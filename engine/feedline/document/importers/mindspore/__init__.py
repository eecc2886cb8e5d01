"""The JSON of `mindspore.dataset.serialize` as an ordinary document, with its quirks spelled out."""
