import pytest

import relnb
from relnb.model.settings import Settings


@pytest.mark.parametrize("typed", [75, "75", "75 %", "75%", "0,75", "0.75", 0.75])
def test_a_share_is_a_percentage_or_a_fraction(typed):
    assert Settings().changed(share_day=typed).share_day == 0.75


@pytest.mark.parametrize("typed", [101, -1, "120 %", "most", "", "nan", None, True])
def test_a_refused_share_keeps_its_value(typed):
    analysis = relnb.Analysis(relnb.demo.files(), share_day="1 %")
    with pytest.raises(relnb.SettingError, match="between 0 and 100"):
        analysis.configure(examples=3, share_day=typed)
    assert (analysis.settings.share_day, analysis.settings.examples) == (0.01, 10)


@pytest.mark.parametrize(
    "setting", [{"examples": -1}, {"examples": "9"}, {"keep_pages": "no"}, {"count_in": "cloud"}]
)
def test_a_bad_value_names_its_setting(setting):
    with pytest.raises(relnb.SettingError, match=next(iter(setting))):
        Settings().changed(**setting)


def test_an_unknown_setting_names_the_nearest():
    with pytest.raises(relnb.SettingError, match="Did you mean 'declared_only'"):
        Settings().changed(declare_only=True)


def test_patterns_choose_tables():
    settings = Settings().changed(include=["sales*", "a[1]"], exclude="*_old")
    names = ["Sales", "sales_old", "stock", "a[1]"]
    assert list(filter(settings.covers, names)) == ["Sales", "a[1]"]
