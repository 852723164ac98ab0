"""Skipped time on a real Temporal server, which cannot skip by itself.

It works between the SDK and the workflow: a long timer is shortened on its way out, and when it fires, the workflow's
clock and the store's both jump to when it was due.
"""

from datetime import datetime, timedelta

from temporalio.worker import UnsandboxedWorkflowRunner, WorkflowInstance, WorkflowRunner


class Clock(WorkflowRunner):
    def __init__(self):
        self.skipping = True
        self.skipped = timedelta()

    def now(self, zone):
        return datetime.now(zone) + self.skipped

    def prepare_workflow(self, definition):
        pass

    def create_instance(self, details):
        return _Skipping(self, UnsandboxedWorkflowRunner().create_instance(details))


class _Skipping(WorkflowInstance):
    def __init__(self, clock, instance):
        self._clock, self._instance, self._timers = clock, instance, {}

    def activate(self, activation):
        for job in activation.jobs:
            if job.HasField("fire_timer"):
                self._clock.skipped += self._timers.pop(job.fire_timer.seq, timedelta())
        activation.timestamp.FromDatetime(activation.timestamp.ToDatetime() + self._clock.skipped)
        completion = self._instance.activate(activation)
        for command in completion.successful.commands:
            if command.HasField("start_timer") and self._clock.skipping:
                timer = command.start_timer
                self._timers[timer.seq] = timer.start_to_fire_timeout.ToTimedelta()
                timer.start_to_fire_timeout.FromMilliseconds(1)
        return completion

    def get_serialization_context(self, *arguments):
        return self._instance.get_serialization_context(*arguments)

    def get_external_store_context(self, *arguments):
        return self._instance.get_external_store_context(*arguments)

    def get_info(self):
        return self._instance.get_info()
