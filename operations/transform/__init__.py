"""The step `transform`, and the script functions of mappings."""

from operations.transform.step import TRANSFORM as TRANSFORM
