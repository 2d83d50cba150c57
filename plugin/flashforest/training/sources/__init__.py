"""Training data, chunk by chunk and as often as needed: CSV files, .npy files or arrays."""

from flashforest.training.sources.arrays import Arrays
from flashforest.training.sources.files import Files, Roles
from flashforest.training.sources.source import Chunk, Source

__all__ = ["Arrays", "Chunk", "Files", "Roles", "Source"]
