"""Studiolo."""
