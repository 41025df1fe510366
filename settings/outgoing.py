"""Settings."""

from settings.section import Section


class Outgoing(Section):
    pass
