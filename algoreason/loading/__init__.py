"""From samples to PyTorch Geometric. This is the first layer that imports torch."""
