"""What the archive brings to the worker. Its schedule starts it."""

from activities.archive import ArchiveSteps
from workers.subject import Subject
from workflows.archive import ArchiveWorkflow

SUBJECT = Subject([ArchiveWorkflow], lambda runtime: [ArchiveSteps(runtime).archive])
