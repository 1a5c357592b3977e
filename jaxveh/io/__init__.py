"""Our own files and `.tir`, and what the columns of a table mean to a model."""
