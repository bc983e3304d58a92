"""The profiles of all tables side by side."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from relnb.discover.hints import Names, Place
from relnb.discover.overlap import overlap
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
        self._at_home_elsewhere = set(self._visiting_anchors())

    def owns(self, place: Place) -> bool:
        """Whether a column is named for its table, and no other table has a row for each value."""
        return self.names.owns(place) and not self.is_at_home_elsewhere(place)

    def is_at_home_elsewhere(self, place: Place) -> bool:
        return place in self._at_home_elsewhere

    def _visiting_anchors(self) -> Iterator[Place]:
        """The `game_id` that repeats in `games` is at home in a `game_details` with that key."""
        mains: dict[str, list[Place]] = defaultdict(list)
        for key in filter(self.is_main, self.keys):
            if not self.names[key].is_generic:
                mains[self.names[key].text].append(key)
        for place in filter(self.is_anchor, self.keys):
            sample = self.samples[place]
            if self.names.owns(place) and not self.keys[place].is_nearly_unique:
                homes = (self.keys[key].values for key in mains[self.names[place].text])
                if any(overlap(sample.values.codes, sample.counts, h).share == 1 for h in homes):
                    yield place

    def is_main(self, place: Place) -> bool:
        return self.profiles[place.table].main == place.column

    def is_anchor(self, place: Place) -> bool:
        return self.profiles[place.table].anchor == place.column

    def _claim(self, key: Place) -> tuple[object, ...]:
        profile, is_main = self.profiles[key.table], self.is_main(key)
        is_own = is_main and self.names.owns(key)
        distinct = profile.keys[key.column,].values.distinct
        return is_own, is_main, distinct, len(profile.table.columns), -len(key.table), key
