"""The `Model` protocol, `fit`, `select`, `Fitted` and the one driver."""
