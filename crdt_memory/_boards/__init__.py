"""Boards: texts that agents edit together, merged by pycrdt. Also the Yjs mirror."""
