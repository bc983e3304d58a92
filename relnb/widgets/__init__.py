"""The notebook's panels. Each click has an equivalent in Python, which the panels follow."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from relnb.analysis import Analysis


def display_analysis(analysis: "Analysis") -> None:
    """Show the panels. An analysis has one set of them, however often it is displayed."""
    from relnb.widgets.following import follower_of

    follower_of(analysis).display()
