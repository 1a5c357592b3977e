"""Magic Formula tires to and from `.tir` property files."""

from jaxveh.io.tir_reader import read_tir
from jaxveh.io.tir_writer import write_tir

__all__ = ["read_tir", "write_tir"]
