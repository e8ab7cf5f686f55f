"""Readers and writers: photos, data sets, tables and run folders."""
