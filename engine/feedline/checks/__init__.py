"""The checker: rules that find silent mistakes in a pipeline, and the fixes that they offer."""

from feedline.checks.checking import check, check_build, check_document
from feedline.checks.finding import Finding, Fix

__all__ = ["Finding", "Fix", "check", "check_build", "check_document"]
