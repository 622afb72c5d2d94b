"""One file or folder for each model: its process, kernels, packing, algorithm and fitted class."""
