"""Work."""

from workers.subject import Subject

SUBJECT = Subject()
