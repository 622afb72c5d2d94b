"""The driver, and the spreading of work over cores and devices."""
