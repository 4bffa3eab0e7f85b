"""TCP segments made by hand, for what a kernel's client would never send to our own node."""

import socket
import struct
from typing import NamedTuple

from harness.node import PATIENCE

SYN, RST, ACK = 0x02, 0x04, 0x10
HEADER = struct.Struct("!HHIIBBHHH")


class Segment(NamedTuple):
    port: int
    seq: int
    ack: int
    flags: int
    options: bytes
    data: bytes


def mss(size):
    return struct.pack("!BBH", 2, 4, size)


def sack(start, end):
    return struct.pack("!BBBBII", 1, 1, 5, 10, start, end)


class Sender:
    """Make it inside the client's namespace, whose kernel must be kept from answering."""

    def __init__(self, own, node):
        self._ends = socket.inet_aton(own) + socket.inet_aton(node)
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
        self.socket.settimeout(PATIENCE)
        self.socket.connect((node, 0))

    def send(self, port, flags, seq=0, ack=0, *, options=b"", data=b"", window=65535, spoil=0):
        size = (HEADER.size + len(options)) << 2
        segment = HEADER.pack(port, 80, seq, ack % 2**32, size, flags, window, 0, 0)
        segment += options + data
        summed = self._ends + struct.pack("!HH", socket.IPPROTO_TCP, len(segment)) + segment
        checksum = -int.from_bytes(summed + b"\0" * (len(summed) % 2)) % 0xFFFF
        self.socket.send(segment[:16] + struct.pack("!H", checksum ^ spoil) + segment[18:])

    def receive(self, port, wanted=lambda segment: True):
        while True:
            packet = self.socket.recv(2048)[20:]
            _, to, seq, ack, size, flags, *_ = HEADER.unpack_from(packet)
            end = size >> 2
            segment = Segment(to, seq, ack, flags, packet[HEADER.size : end], packet[end:])
            if to == port and wanted(segment):
                return segment

    def greet(self, port, **how):
        """Sends a SYN, and returns the answer."""
        self.send(port, SYN, **how)
        return self.receive(port)
