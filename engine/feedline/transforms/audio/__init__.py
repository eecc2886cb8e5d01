"""Transforms of sounds and spectrograms."""
