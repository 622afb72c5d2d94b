"""`fit`, `load` and the fitted models that users hold."""
