"""Web platforms: OData and JSON REST, read within their allowance and through a page cache."""

from relnb.sources.web.auth import OAuth2
from relnb.sources.web.datasette import Datasette
from relnb.sources.web.odata import OData
from relnb.sources.web.opening import open_web
from relnb.sources.web.rest import Rest
from relnb.sources.web.vendors import ExactOnline, Salesforce

__all__ = ["Datasette", "ExactOnline", "OAuth2", "OData", "Rest", "Salesforce", "open_web"]
