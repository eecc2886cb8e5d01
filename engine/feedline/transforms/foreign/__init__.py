"""Transforms of torchvision, timm and Albumentations, run under Feedline's promise."""
