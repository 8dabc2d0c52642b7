import contextlib
import os
import queue
import threading
import uuid
from urllib.parse import urlsplit

import amqp
import pytest
import stomp

PATIENCE = 30  # seconds; only a failing test waits this long
CLASSES = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}


class Client(stomp.ConnectionListener):
    """A stomp.py connection whose calls wait for their receipts."""

    def __init__(self, version, transport):
        self.version = version
        self.messages = queue.Queue()
        self.answers = queue.Queue()
        self.ended = threading.Event()
        url = urlsplit(os.environ[{"tcp": "STOMP_URL", "tls": "STOMPS_URL"}[transport]])
        hosts = [(url.hostname, url.port)]
        self.stomp = CLASSES[version](hosts, auto_decode=False)
        if transport == "tls":
            self.stomp.set_ssl(hosts, ca_certs=os.environ["TLS_CERT"])
        self.stomp.set_listener("test", self)

    def on_message(self, frame):
        self.messages.put(frame)

    def on_receipt(self, frame):
        self.answers.put(frame)

    on_connected = on_error = on_receipt

    def on_disconnected(self):
        self.ended.set()

    def answer(self):
        return self.answers.get(timeout=PATIENCE)

    def log_in(self, password="guest"):
        self.stomp.connect("guest", password)
        return self.answer()

    def call(self, method, *args, **headers):
        receipt = uuid.uuid4().hex
        result = getattr(self.stomp, method)(*args, receipt=receipt, **headers)
        frame = self.answer()
        assert (frame.cmd, frame.headers.get("receipt-id")) == ("RECEIPT", receipt), frame.body
        return result

    def send(self, destination, *bodies, **headers):
        for body in bodies:
            self.call("send", destination, body, **headers)

    def subscribe(self, destination, id="sub", **headers):
        self.call("subscribe", destination, id=id, **headers)

    def settle(self, method, message, **headers):
        """Names the message as this version's ACK and NACK do."""
        names = {"1.0": ["message-id"], "1.1": ["message-id", "subscription"], "1.2": ["ack"]}
        self.call(method, *(message.headers[name] for name in names[self.version]), **headers)

    def take(self, count):
        return [self.messages.get(timeout=PATIENCE) for _ in range(count)]

    def bodies(self, count):
        return [message.body for message in self.take(count)]

    def expect_end(self):
        assert self.ended.wait(PATIENCE), "the connection stayed open"

    def close(self):
        if not self.ended.is_set():
            self.stomp.disconnect()
            self.expect_end()


class Peer:
    """An AMQP client on the same broker."""

    def __init__(self, connection):
        self.connection = connection
        self.channel = connection.channel()

    def declare(self, name):
        self.channel.queue_declare(name, durable=True, auto_delete=False)

    def publish(self, key, body, exchange="", **properties):
        self.channel.basic_publish(amqp.Message(body, **properties), exchange, key)

    def take(self, name):
        """Waits for the one message that the queue is to get."""
        taken = []
        tag = self.channel.basic_consume(name, no_ack=True, callback=taken.append)
        while not taken:
            self.connection.drain_events(timeout=PATIENCE)
        self.channel.basic_cancel(tag)
        [message] = taken
        return message

    def drain(self, name):
        return [m.body for m in iter(lambda: self.channel.basic_get(name, no_ack=True), None)]


@pytest.fixture(params=list(CLASSES))
def version(request):
    return request.param


@pytest.fixture(params=["tcp", "tls"])
def transport(request):
    return request.param


@pytest.fixture
def new_client(version, transport):
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(Client(version, transport)))


@pytest.fixture
def connect(new_client, version):
    def connect():
        client = new_client()
        frame = client.log_in()
        assert (frame.cmd, frame.headers.get("version", "1.0")) == ("CONNECTED", version)
        return client

    return connect


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def peer():
    with amqp.Connection(urlsplit(os.environ["AMQP_URL"]).netloc.split("@")[1]) as connection:
        yield Peer(connection)


@pytest.fixture
def name():
    """For a queue or a topic that no other test uses."""
    return uuid.uuid4().hex
