"""MQTT by hand, for what a real client would not send or would hide."""

import socket
import struct

from harness.node import PATIENCE

CONNACK, PUBLISH, PUBACK, SUBACK, UNSUBACK, PINGRESP, DISCONNECT = 2, 3, 4, 9, 11, 13, 14
PING = b"\xc0\x00"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def sized(data):
    data = data.encode() if isinstance(data, str) else data
    return struct.pack(">H", len(data)) + data


def packet(first, body=b""):
    return bytes([first]) + varint(len(body)) + body


class Wire:
    def __init__(self, port, version=5, buffer=None):
        self.version = version
        self.socket = socket.socket()
        if buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(("127.0.0.1", port))
        self.file = self.socket.makefile("rb")
        self.send = self.socket.sendall

    def close(self):
        self.file.close()
        self.socket.close()

    def properties(self, data=b""):
        return varint(len(data)) + data if self.version == 5 else b""

    def connect(self, id="", login=None, will=None, keep_alive=0, flags=2, properties=b""):
        """Returns the CONNACK's code."""
        flags |= (0xC0 if login else 0) | (4 if will else 0)
        body = sized("MQTT") + struct.pack(">BBH", self.version, flags, keep_alive)
        body += self.properties(properties) + sized(id)
        if will:
            body += self.properties() + b"".join(map(sized, will))
        self.send(packet(0x10, body + b"".join(map(sized, login or ()))))
        kind, self.connack = self.receive()
        assert kind == CONNACK
        return self.connack[1]

    def publication(self, topic, payload=b"", id=0, flags=0, properties=b""):
        """At QoS 1 if it has an id."""
        head = sized(topic) + (struct.pack(">H", id) if id else b"") + self.properties(properties)
        return packet(0x30 | (flags or (2 if id else 0)), head + payload)

    def publish(self, topic, payload=b"", retain=False, properties=b""):
        """At QoS 1. Returns the PUBACK's reason."""
        self.send(self.publication(topic, payload, 1, 2 | retain, properties))
        kind, body = self.receive()
        assert (kind, body[:2]) == (PUBACK, b"\0\1")
        return body[2] if body[2:] else 0

    def subscribe(self, *filters, options=0):
        body = b"".join(sized(each) + bytes([options]) for each in filters)
        self.send(packet(0x82, b"\0\1" + self.properties() + body))
        kind, body = self.receive()
        assert kind == SUBACK
        return list(body[-len(filters) :])

    def receive(self):
        """A packet's type and body; None at the end."""
        if not (first := self.file.read(1)):
            return None
        size = shift = 0
        while (byte := self.file.read(1)[0]) > 127:
            size, shift = size | (byte & 127) << shift, shift + 7
        self.flags = first[0] & 15
        return first[0] >> 4, self.file.read(size | byte << shift)

    def split(self, body):
        """The topic and payload of the PUBLISH just received, whose properties are few."""
        end = 2 + int.from_bytes(body[:2])
        rest = body[end + (2 if self.flags & 6 else 0) :]
        return body[2:end].decode(), rest[1 + rest[0] :] if self.version == 5 else rest

    def message(self):
        kind, body = self.receive()
        assert kind == PUBLISH
        return self.split(body)

    def messages_so_far(self):
        """All that the server sends before it answers a ping."""
        self.send(PING)
        return [self.split(body) for _, body in iter(self.receive, (PINGRESP, b""))]

    def last_words(self):
        """The reason of the DISCONNECT with which the connection ends; None if it has none."""
        said = list(iter(self.receive, None))
        assert [kind for kind, _ in said] in ([], [DISCONNECT])
        return said[0][1][0] if said else None
