"""One reader for each kind of file. Each gives a `Table`; `jaxtopics.data.documents` makes documents of it."""
