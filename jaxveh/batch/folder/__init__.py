"""A sweep's folder: written as the sweep goes, resumed, checked and read."""
