"""The profiles of all tables side by side."""

from collections.abc import Mapping

from relnb.discover.hints import Names, Place
from relnb.discover.profile import Profile


class Survey:
    """Every column that may refer to something, and every column that may be referred to."""

    def __init__(self, profiles: Mapping[str, Profile], names: Names) -> None:
        self.profiles, self.names = profiles, names
        self.samples = {
            Place(table, column): sample
            for table, profile in profiles.items()
            for column, sample in profile.samples.items()
        }
        keys = {
            Place(table, columns[0]): key
            for table, profile in profiles.items()
            for columns, key in profile.keys.items()
            if len(columns) == 1
        }
        ranked = sorted(keys, key=self._claim)
        self.standing = {place: rank for rank, place in enumerate(ranked)}
        """Of two keys with the same values, the one that stands higher is their home."""
        self.keys = {place: keys[place] for place in reversed(ranked)}

    def is_main(self, place: Place) -> bool:
        return self.profiles[place.table].main == place.column

    def is_anchor(self, place: Place) -> bool:
        return self.profiles[place.table].anchor == place.column

    def _claim(self, key: Place) -> tuple[object, ...]:
        profile, is_main = self.profiles[key.table], self.is_main(key)
        is_own = is_main and self.names.owns(key)
        distinct = profile.keys[key.column,].values.distinct
        return is_own, is_main, distinct, len(profile.table.columns), -len(key.table), key
