"""Settings."""

from settings.section import Section


class Settlement(Section):
    pass


class Bank(Section):
    pass
