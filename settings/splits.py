"""Settings."""

from settings.section import Section


class Splits(Section):
    pass
