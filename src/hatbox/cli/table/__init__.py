"""Read a data file, as a spreadsheet or an instrument saves it."""

from .reader import Table, read_table

__all__ = ["Table", "read_table"]
