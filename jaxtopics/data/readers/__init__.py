"""One reader for each kind of file. Each gives a `Table`; `data.documents` makes documents of it."""
