import contextlib
import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
from tasks import add, create_app, wait_at_gate

PATIENCE = 60  # seconds; only a failing test waits this long


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


class Worker:
    def __init__(self, queue, queue_type):
        self.name = f"{uuid.uuid4().hex[:8]}@{queue}"
        self.process = subprocess.Popen(
            [sys.executable, "-m", "celery", "--app", "worker", "worker", "--hostname", self.name],
            cwd=Path(__file__).parent,
            env={**os.environ, "TASK_QUEUE": queue, "TASK_QUEUE_TYPE": queue_type},
            process_group=0,
        )

    def kill(self):
        """Kills the worker and its pool."""
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Site:
    """An application with a queue of its own, and its workers."""

    def __init__(self, queue_type):
        self.queue_type = queue_type
        self.queue = f"celery-{queue_type}-{uuid.uuid4().hex[:8]}"
        self.app = create_app(os.environ["AMQP_URL"], self.queue, queue_type)
        self.workers = []

    def start_worker(self):
        """Returns once the worker has run a task, so it must be the only one that is free."""
        self.workers.append(Worker(self.queue, self.queue_type))
        assert self.result(self.send(add, 0, 0)) == 0

    def send(self, task, *args, **options):
        return self.app.tasks[task.name].apply_async(args, **options)

    def result(self, pending):
        # get() alone reconnects after each quiet second, which deletes the rpc://
        # queue and loses a result sent just then, on any broker.
        def arrived():
            if not pending.on_ready.ready:
                self.app.backend.result_consumer.drain_events(timeout=PATIENCE)
            return pending.on_ready.ready

        pending.then(lambda _: None)
        until(arrived)
        return pending.get()

    def control(self, command, **arguments):
        """Returns the reply of the newest worker."""
        name = self.workers[-1].name
        [reply] = self.app.control.broadcast(
            command, arguments, destination=[name], reply=True, timeout=PATIENCE
        )
        return reply[name]

    @contextlib.contextmanager
    def channel(self):
        with self.app.connection() as connection:
            yield connection.default_channel

    def close(self):
        for worker in self.workers:
            worker.kill()
        with self.channel() as channel:
            channel.queue_delete(self.queue)
            channel.exchange_delete(self.queue)
        self.app.close()


class Gate:
    """Keeps a worker in the middle of a task until it is opened."""

    def __init__(self, directory):
        self.directory = directory

    def occupy(self, site):
        """Returns the task's pending result, and the id of the process that runs it."""
        pending = site.send(wait_at_gate, str(self.directory))
        [started] = until(lambda: list(self.directory.glob("*.pid")))
        return pending, int(started.stem)

    def open(self):
        (self.directory / "open").touch()


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.open()


@pytest.fixture(scope="module", params=["classic", "quorum"])
def queue_type(request):
    return request.param


def running_site(queue_type):
    with contextlib.closing(Site(queue_type)) as site:
        site.start_worker()
        yield site


@pytest.fixture(scope="module")
def site(queue_type):
    yield from running_site(queue_type)


@pytest.fixture
def own_site(queue_type):
    """For a test that leaves its worker dead, or its queue in use."""
    yield from running_site(queue_type)
