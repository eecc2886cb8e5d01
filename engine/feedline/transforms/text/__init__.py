"""Text transforms and vocabularies. Their public home is `feedline.text`."""
