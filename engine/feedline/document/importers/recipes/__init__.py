"""From the transforms of torchvision, timm and Albumentations to Feedline's own."""
