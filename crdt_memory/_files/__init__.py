"""Files in and out: importing, exporting, and reconciling a source with a fresh snapshot.

Reading is a pipeline of streams, none of which touches a replica:

    bytes -> text -> records (tables, jsons) -> rows (shapes, cells, dates; documents)

`reading.FileReader` runs it, and `loading` writes the rows that are news. `folder` does so for the
files of a folder that have changed.
"""
