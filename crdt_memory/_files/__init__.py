"""Files in and out: importing, exporting, and reconciling a source with a fresh snapshot.

Reading is a pipeline of streams, none of which touches a replica:

    bytes -> text -> records (tables, jsons) -> rows (shapes, cells, dates; documents)

`reading.Reader` runs it. `importing` and `reconciling` then write the rows that are news.
"""
