"""The spreading of a step's work over threads, devices and streams."""
