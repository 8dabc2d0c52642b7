import os
import signal

import pytest
from celery.exceptions import TaskRevokedError
from conftest import PATIENCE, until
from tasks import add, delay_queues, fail_at_first, reverse, take_turn


def test_each_task_returns_its_result(site):
    pending = [site.send(add, n, n) for n in range(100)]
    assert [site.result(p) for p in pending] == list(range(0, 200, 2))


def test_task_larger_than_a_frame(site):
    text = "".join(f"{n}é" for n in range(100_000))
    assert site.result(site.send(reverse, text)) == text[::-1]


def test_exception_reaches_the_caller(site):
    with pytest.raises(TypeError, match="unsupported operand"):
        site.result(site.send(add, 1, "one"))


def test_linked_task_gets_the_result(site):
    second = site.app.signature(add.name, args=[10])
    pending = second.freeze()
    site.send(add, 1, 2, link=second)
    assert site.result(pending) == 13


def test_countdown(site):
    # With quorum queues, each bit of the delay is a queue that the task expires in.
    expected = {"classic": [], "quorum": ["celery_delayed_0", "celery_delayed_1"]}
    assert site.result(site.send(delay_queues, countdown=3)) == expected[site.queue_type]


def test_distant_countdowns_hold_up_no_other_task(own_site):
    site = own_site
    distant = [site.send(add, n, n, countdown=2**27) for n in range(3)]
    assert site.result(site.send(add, 1, 2)) == 3

    held = {entry["request"]["id"] for entry in site.control("scheduled")}
    if site.queue_type == "classic":
        # The worker holds them, and has raised its prefetch limit for each.
        assert held == {p.id for p in distant}
    else:
        # The broker holds them, in a queue whose TTL does not fit in 32 bits.
        assert held == set()
        with site.channel() as channel:
            found = {
                until(lambda: channel.basic_get("celery_delayed_27", no_ack=True)).headers["id"]
                for _ in distant
            }
        assert found == {p.id for p in distant}


def test_retries_until_success(site):
    assert site.result(site.send(fail_at_first, 2)) == 2


def test_retries_run_out(site):
    with pytest.raises(ValueError, match="attempt 3 failed"):
        site.result(site.send(fail_at_first, 99))


def test_higher_priority_runs_first(site, gate):
    priorities = {"classic": [1, 5, 0, 9, 5, 3], "quorum": [0, 0, 0, 9]}[site.queue_type]
    gate.occupy(site)
    pending = [site.send(take_turn, priority=p) for p in priorities]
    gate.open()

    turns = [site.result(p) for p in pending]
    order = sorted(range(len(turns)), key=lambda i: turns[i])
    if site.queue_type == "classic":
        assert order == [3, 1, 4, 5, 0, 2]
    else:
        # There are two levels, and the lower gets one turn in three.
        assert order in ([3, 0, 1, 2], [0, 3, 1, 2])


def test_ping_and_inspect(site, gate):
    assert site.control("ping") == {"ok": "pong"}
    assert [queue["name"] for queue in site.control("active_queues")] == [site.queue]
    pending, _ = gate.occupy(site)
    until(lambda: [task["id"] for task in site.control("active")] == [pending.id])


def test_revoked_task_does_not_run(site, gate):
    gate.occupy(site)
    pending = site.send(add, 1, 2)
    assert "ok" in site.control("revoke", task_id=pending.id)
    gate.open()
    with pytest.raises(TaskRevokedError):
        site.result(pending)


def test_consumer_is_cancelled_and_added_by_command(site):
    assert "ok" in site.control("cancel_consumer", queue=site.queue)
    with site.channel() as channel:

        def counts():
            return channel.queue_declare(site.queue, passive=True)

        until(lambda: counts().consumer_count == 0)
        pending = site.send(add, 1, 2)
        until(lambda: counts().message_count == 1)
    assert "ok" in site.control("add_consumer", queue=site.queue)
    assert site.result(pending) == 3


def test_events_reach_a_monitor(site):
    results = {}
    handlers = {"task-succeeded": lambda event: results.update({event["uuid"]: event["result"]})}
    with site.app.connection() as connection:
        receiver = site.app.events.Receiver(connection, handlers=handlers)
        with receiver.consumer_context(wakeup=False) as (events, _, _):
            pending = site.send(add, 20, 22)

            def reported():
                events.drain_events(timeout=PATIENCE)
                return results.get(pending.id)

            assert until(reported) == "42"


def test_task_of_a_killed_pool_process_runs_again(own_site, gate):
    pending, pid = gate.occupy(own_site)
    os.kill(pid, signal.SIGKILL)
    gate.open()
    assert own_site.result(pending) is True, "it should be marked as redelivered"


def test_task_of_a_killed_worker_goes_to_another(own_site, gate):
    pending, _ = gate.occupy(own_site)
    own_site.start_worker()
    own_site.workers[0].kill()
    gate.open()
    assert own_site.result(pending) is True, "it should be marked as redelivered"
