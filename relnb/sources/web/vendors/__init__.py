"""Profiles of particular platforms, on top of the general web connections."""

from relnb.sources.web.vendors.exact import ExactOnline
from relnb.sources.web.vendors.salesforce import Salesforce

__all__ = ["ExactOnline", "Salesforce"]
