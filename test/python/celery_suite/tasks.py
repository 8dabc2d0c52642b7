"""An ordinary Celery application, with the settings that Celery documents for RabbitMQ."""

import itertools
import os
import time
from pathlib import Path

from celery import Celery, Task, shared_task
from kombu import Exchange, Queue

_turns = itertools.count()


def create_app(url: str, queue: str, queue_type: str) -> Celery:
    app = Celery("tasks", broker=url, backend="rpc://")
    if queue_type == "quorum":
        # Native delayed delivery does not work through a direct exchange.
        exchange = Exchange(queue, type="topic")
        arguments: dict[str, str | int] = {"x-queue-type": "quorum"}
    else:
        exchange = Exchange(queue, type="direct")
        arguments = {"x-max-priority": 9}
    app.conf.update(
        broker_transport_options={"confirm_publish": True},
        task_queues=[Queue(queue, exchange, routing_key=queue, queue_arguments=arguments)],
        task_default_queue=queue,
        task_acks_late=True,
        task_reject_on_worker_lost=True,
        worker_concurrency=1,
        worker_prefetch_multiplier=1,
        worker_send_task_events=True,
    )
    return app


@shared_task
def add(a: int, b: int) -> int:
    return a + b


@shared_task
def reverse(text: str) -> str:
    return text[::-1]


@shared_task
def take_turn() -> int:
    """Returns a number that grows with each call, which shows the order they ran in."""
    return next(_turns)


@shared_task(bind=True)
def delay_queues(self: Task) -> list[str]:
    """Returns the queues in which this task's message expired on its way here."""
    deaths = (self.request.headers or {}).get("x-death", [])
    return sorted(death["queue"] for death in deaths if death["reason"] == "expired")


@shared_task(bind=True, max_retries=2, default_retry_delay=1)
def fail_at_first(self: Task, failures: int) -> int:
    """Returns how many retries it took."""
    retries: int = self.request.retries
    if retries < failures:
        raise self.retry(exc=ValueError(f"attempt {retries + 1} failed"))
    return retries


@shared_task(bind=True)
def wait_at_gate(self: Task, directory: str) -> bool:
    """Names its process in the directory, and runs until `open` appears there.

    Returns whether it was redelivered.
    """
    Path(directory, f"{os.getpid()}.pid").touch()
    while not Path(directory, "open").exists():
        time.sleep(0.02)
    return bool(self.request.delivery_info["redelivered"])
