"""Handing a pipeline to PyTorch and Ray. Each library is imported only on use."""
