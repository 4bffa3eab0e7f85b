"""A TCP relay on loopback, which can record, slow down, damage or hold what passes."""

import socket
import threading
import time
from contextlib import suppress


class Relay:
    def __init__(self, port_behind):
        self.behind = port_behind
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.flowing = threading.Event()
        self.flowing.set()
        self.recording = None  # a bytearray
        self.rate = None  # bytes a second
        self.delay = 0  # seconds, for each piece
        self.damages_next = False
        self.carried = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.flowing.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                threading.Thread(target=self._join, args=(near,), daemon=True).start()

    def _join(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self.behind)) as far:
            back = threading.Thread(target=self._carry, args=(far, near), daemon=True)
            back.start()
            self._carry(near, far)
            back.join()

    def _carry(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while piece := source.recv(256 * 1024):
                self.flowing.wait()
                if self.recording is not None:
                    self.recording += piece
                if self.damages_next and len(piece) > 1000:
                    self.damages_next = False
                    piece = piece[:500] + bytes([piece[500] ^ 1]) + piece[501:]
                if rate := self.rate:
                    time.sleep(len(piece) / rate)
                time.sleep(self.delay)
                sink.sendall(piece)
                self.carried += len(piece)
        self.flowing.wait()
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
