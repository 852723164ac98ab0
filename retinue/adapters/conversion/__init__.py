"""Turning a file that a person sent into text. Office files and PDFs are parsed only in a sandbox of their own."""

from retinue.adapters.conversion.converter import LIMITS, Converted, convert

__all__ = ["LIMITS", "Converted", "convert"]
