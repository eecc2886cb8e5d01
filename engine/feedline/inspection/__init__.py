"""Looking into a pipeline without a window: samples, pictures, traces and variations."""
