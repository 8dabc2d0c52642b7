import pytest

with_nack = pytest.mark.parametrize("version", ["1.1", "1.2"])
with_escapes = with_nack

BINARY = bytes(range(256)) * 1024
AWKWARD = {"colon": "a:b::c", "lines": "one\ntwo", "slash": "C:\\new\\c", "größe": "日本語 🐇"}


def pick(headers, names):
    return {name: headers.get(name) for name in names}


def test_queue_keeps_messages_in_order_for_a_later_subscriber(connect, name):
    bodies = [b"%d" % n for n in range(20)]
    connect().send(f"/queue/{name}", *bodies)
    reader = connect()
    reader.subscribe(f"/queue/{name}", id="mine")
    messages = reader.take(20)
    assert [m.body for m in messages] == bodies
    assert {m.headers["destination"] for m in messages} == {f"/queue/{name}"}
    assert {m.headers["subscription"] for m in messages} == {"mine"}
    assert len({m.headers["message-id"] for m in messages}) == 20


def test_topic_reaches_each_matching_subscriber(connect, client, name):
    one_word, any_words = connect(), connect()
    one_word.subscribe(f"/topic/{name}.*")
    any_words.subscribe(f"/topic/{name}.#")
    for key in [f"other.{name}", f"{name}.a.b", f"{name}.a"]:
        client.send(f"/topic/{key}", key)
    assert one_word.bodies(1) == [f"{name}.a".encode()]
    destinations = [m.headers["destination"] for m in any_words.take(2)]
    assert destinations == [f"/topic/{name}.a.b", f"/topic/{name}.a"]


def test_durable_subscription_collects_while_away(connect, client, name):
    durable = {"id": name, "durable": "true", "auto-delete": "false"}
    reader = connect()
    reader.subscribe(f"/topic/{name}", **durable)
    reader.close()
    client.send(f"/topic/{name}", "while away")
    reader = connect()
    reader.subscribe(f"/topic/{name}", **durable)
    assert reader.bodies(1) == [b"while away"]


def test_unsubscribe_leaves_later_messages_in_the_queue(client, peer, name):
    client.subscribe(f"/queue/{name}")
    client.call("unsubscribe", id="sub")
    client.send(f"/queue/{name}", "later")
    assert peer.drain(name) == [b"later"]


@pytest.mark.parametrize(
    ("mode", "left"), [("auto", []), ("client", [b"c"]), ("client-individual", [b"a", b"c"])]
)
def test_what_is_left_after_acking_the_second_of_three(connect, client, name, mode, left):
    client.send(f"/queue/{name}", "a", "b", "c")
    reader = connect()
    reader.subscribe(f"/queue/{name}", ack=mode)
    _, second, _ = reader.take(3)
    if mode != "auto":
        reader.settle("ack", second)
    reader.close()

    client.send(f"/queue/{name}", "end")
    client.subscribe(f"/queue/{name}")
    seen = [(m.body, m.headers["redelivered"]) for m in client.take(len(left) + 1)]
    assert seen == [(body, "true") for body in left] + [(b"end", "false")]


def test_prefetch_holds_back_until_an_ack(client, peer, name):
    client.send(f"/queue/{name}", "a", "b", "c")
    client.subscribe(f"/queue/{name}", ack="client", **{"prefetch-count": "1"})
    client.settle("ack", *client.take(1))
    assert client.bodies(1) == [b"b"]
    assert peer.drain(name) == [b"c"]


@with_nack
def test_nack_requeues_unless_told_to_dead_letter(client, peer, name):
    peer.declare(f"{name}.dead")
    arguments = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": f"{name}.dead"}
    client.subscribe(f"/queue/{name}", ack="client-individual", **arguments)
    client.send(f"/queue/{name}", "job")
    client.settle("nack", *client.take(1))
    [again] = client.take(1)
    assert (again.body, again.headers["redelivered"]) == (b"job", "true")
    client.settle("nack", again, requeue="false")
    assert peer.take(f"{name}.dead").body == b"job"


@pytest.mark.parametrize(("end", "sent"), [("commit", [b"a", b"b"]), ("abort", [])])
def test_sends_in_a_transaction(client, peer, name, end, sent):
    peer.declare(name)
    transaction = client.call("begin")
    client.send(f"/queue/{name}", "a", "b", transaction=transaction)
    assert peer.drain(name) == []
    client.call(end, transaction)
    assert peer.drain(name) == sent


@pytest.mark.parametrize(("end", "left"), [("commit", []), ("abort", [b"job"])])
def test_ack_in_a_transaction(client, peer, name, end, left):
    client.send(f"/queue/{name}", "job")
    client.subscribe(f"/queue/{name}", ack="client")
    transaction = client.call("begin")
    client.settle("ack", *client.take(1), transaction=transaction)
    client.call(end, transaction)
    client.close()
    assert peer.drain(name) == left


def test_receipts_come_in_order(client, peer, name):
    receipts = [str(n) for n in range(50)]
    for n, receipt in enumerate(receipts):
        client.stomp.send(
            f"/queue/{name}", receipt, receipt=receipt, persistent=["true", "false"][n % 2]
        )
    assert [client.answer().headers["receipt-id"] for _ in receipts] == receipts
    assert peer.drain(name) == [receipt.encode() for receipt in receipts]


def test_error_names_its_cause_and_receipt_then_closes(client, name):
    client.stomp.subscribe(f"/amq/queue/{name}", id="sub", receipt="asked")
    error = client.answer()
    assert (error.cmd, error.headers["receipt-id"]) == ("ERROR", "asked")
    assert name.encode() in error.body
    client.expect_end()


def test_wrong_password(new_client):
    client = new_client()
    error = client.log_in("wrong")
    assert (error.cmd, error.headers["message"]) == ("ERROR", "Bad CONNECT")
    assert b"password" in error.body
    client.expect_end()


def test_stomp_asks_and_amqp_replies(client, peer, name):
    headers = {"reply-to": "/temp-queue/answers", "correlation-id": "42", "persistent": "true"}
    client.send(f"/queue/{name}", "ping", **headers)
    request = peer.take(name)
    assert (request.body, request.correlation_id, request.delivery_mode) == (b"ping", "42", 2)
    peer.publish(request.reply_to, b"pong", correlation_id=request.correlation_id)
    [reply] = client.take(1)
    assert (reply.body, reply.headers["correlation-id"]) == (b"pong", "42")
    assert reply.headers["subscription"] == "/temp-queue/answers"


def test_amqp_asks_and_stomp_replies(client, peer, name):
    client.subscribe(f"/queue/{name}")
    answers = peer.channel.queue_declare(exclusive=True).queue
    peer.publish(name, b"ping", reply_to=answers, correlation_id="42")
    [request] = client.take(1)
    assert request.body == b"ping"
    client.send(request.headers["reply-to"], "pong", **pick(request.headers, ["correlation-id"]))
    reply = peer.take(answers)
    assert (reply.body, reply.correlation_id) == (b"pong", "42")


@pytest.mark.parametrize("body", [b"", b"\0", BINARY], ids=["empty", "nul", "every-byte"])
def test_binary_body_to_amqp_and_back(client, peer, name, body):
    client.send(f"/queue/{name}", body, content_type="application/octet-stream")
    message = peer.take(name)
    # py-amqp gives an empty body as a str.
    assert (message.body or b"", message.content_type) == (body, "application/octet-stream")
    peer.publish(name, body)
    client.subscribe(f"/queue/{name}")
    assert client.bodies(1) == [body]


@with_escapes
def test_awkward_headers_to_amqp_and_back(client, peer, name, version):
    headers = AWKWARD | ({"return": "one\r\ntwo\r"} if version == "1.2" else {})
    client.send(f"/queue/{name}", "out", headers=headers)
    assert peer.take(name).headers == headers
    # stomp.py unescapes names, but does not escape them.
    headers["a:b\nc"] = "in the name"
    peer.publish(name, b"back", application_headers=headers)
    client.subscribe(f"/queue/{name}")
    assert pick(client.take(1)[0].headers, headers) == headers


@pytest.mark.parametrize("version", ["1.0"])
def test_headers_without_escapes(client, peer, name):
    headers = pick(AWKWARD, ["colon", "slash", "größe"])
    client.send(f"/queue/{name}", "out", headers=headers)
    assert peer.take(name).headers == headers

    # stomp.py unescapes even in 1.0, and so restores a newline that came as \n.
    headers = pick(AWKWARD, ["colon", "größe"]) | {"lines": "one\nforged:two"}
    peer.publish(name, b"back", application_headers=headers)
    client.subscribe(f"/queue/{name}")
    [message] = client.take(1)
    assert pick(message.headers, headers) == headers
    assert "forged" not in message.headers
