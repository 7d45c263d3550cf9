"""Mail in the fake world: a notifier, and the links that have arrived."""

import re

import attrs

import whyflow
from tests.simulator.faults import INJECTED
from tests.simulator.groups import item_of
from whyflow import Failure, hookimpl


@attrs.frozen
class MailConfig:
    """Mail needs no settings."""


class Mailbox(whyflow.Notifier):
    def __init__(self, mail):
        self._mail = mail

    def notify(self, message, timeout):
        self._mail.deliver(self.name, message)


class Mail:
    def __init__(self, simulation):
        self._simulation = simulation
        self.links = []

    @hookimpl
    def whyflow_connectors(self):
        return [
            whyflow.Connector(
                "mail", MailConfig, lambda *_: Mailbox(self), notifies=True, honours_account=True
            )
        ]

    def deliver(self, to, message):
        self._simulation.scheduler.pause()
        if self._simulation.faults.at("notify"):
            raise Failure("notifier_unreachable", INJECTED, sent=False)
        if link := re.search(r"/decide/(\w+)", message.body):
            # The title of an approval with links names its place.
            run, step, item = message.title.split()
            place = {"run": run, "step": step, "item": item_of(item)}
            self.links.append((link[1], to, place))
            self._simulation.note("invited", to=to, **place)
        else:
            run = re.search(r"/runs/(\w+)", message.body)[1]
            self._simulation.note("alerted", id=message.id, run=run, tone=message.tone)
