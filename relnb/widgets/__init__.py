"""The notebook's panels. Each click has an equivalent in Python, which the panels follow."""

from typing import TYPE_CHECKING

lazy from relnb.widgets.following import follower_of

if TYPE_CHECKING:
    from relnb.analysis import Analysis


def display_analysis(analysis: Analysis) -> None:
    """Show the panels. An analysis has one set of them, however often it is displayed."""
    follower_of(analysis).display()
