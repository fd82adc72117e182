"""Linux's USB device files for mock phones, made with umockdev. Debian's own Python runs this.

Each argument is SERIAL:PORT, and that phone's bulk endpoints lead to the emulator on that loopback port.
It prints the folder that stands for /sys and /dev, and ends when its standard input does.
"""

import errno
import select
import socket
import struct
import sys

import gi

gi.require_version("UMockdev", "1.0")
from gi.repository import UMockdev  # noqa: E402

CAPABILITIES, CLAIM, RELEASE, CLEAR_HALT = 0x8004551A, 0x8004550F, 0x80045510, 0x80045515
SUBMIT, DISCARD, REAP = 0x8038550A, 0x550B, 0x4008550D
ANY_SIZE_OF_TRANSFER = 0x0F
URB = struct.Struct("BBiIPii")  # Type, endpoint, status, flags, buffer, its length, and the length filled.
URB_BYTES, STATUS_AT, BUFFER_AT, FILLED_AT = 56, 4, 16, 28
PACKET_BYTES = 512
TO_PHONE, FROM_PHONE = 0x01, 0x81
DESCRIPTORS = b"".join(
    [
        struct.pack("<BBHBBBBHHHBBBB", 18, 1, 0x200, 0, 0, 0, 64, 0x18D1, 0x4EE7, 1, 0, 0, 3, 1),
        struct.pack("<BBHBBBBB", 9, 2, 32, 1, 1, 0, 0x80, 250),
        bytes([9, 4, 0, 0, 2, 0xFF, 0x42, 1, 0]),
        *(struct.pack("<BBBBHB", 7, 5, address, 2, PACKET_BYTES, 0) for address in (FROM_PHONE, TO_PHONE)),
    ]
)


class Phone(UMockdev.IoctlBase):
    """It is stricter than a real one: it takes nothing until both endpoints have been cleared."""

    def __init__(self, serial, port):
        super().__init__()
        self.serial, self.port = serial, port
        self.link = self.owner = None
        self.reads, self.finished = [], {}

    def do_handle_ioctl(self, client):
        handlers = {
            CAPABILITIES: self.tell_capabilities,
            CLAIM: self.claim,
            RELEASE: self.release,
            CLEAR_HALT: self.clear_halt,
            SUBMIT: self.submit,
            DISCARD: self.discard,
            REAP: self.reap,
        }
        error = handlers.get(client.get_request(), lambda *_: errno.ENOTTY)(client, client.get_arg())
        client.complete(-1 if error else 0, error or 0)
        return True

    def tell_capabilities(self, client, argument):
        argument.resolve(0, 4).update(0, struct.pack("I", ANY_SIZE_OF_TRANSFER))

    def claim(self, client, argument):
        if self.link:
            return errno.EBUSY
        self.link, self.owner = socket.create_connection(("127.0.0.1", self.port)), client
        self.link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.halted = {TO_PHONE, FROM_PHONE}
        self.stale, self.unfinished, self.cancelled_reads = b"meant for an earlier program", b"", 0

    def release(self, client, argument):
        self.link.close()
        self.link = None

    def clear_halt(self, client, argument):
        self.halted -= set(struct.unpack("I", argument.resolve(0, 4).retrieve()))

    def submit(self, client, argument):
        urb = argument.resolve(0, URB_BYTES)
        _, endpoint, _, _, _, size, _ = URB.unpack_from(urb.retrieve())
        buffer = urb.resolve(BUFFER_AT, size) if size else None
        if endpoint == 0:  # Only string descriptors are asked for: the languages, then the serial.
            text = self.serial.encode("utf-16-le") if buffer.retrieve()[2] else b"\x09\x04"
            buffer.update(8, bytes([2 + len(text), 3]) + text)
            self.finish(client, urb, 2 + len(text))
        elif endpoint in self.halted:
            self.finish(client, urb, 0, errno.EPIPE)
        elif endpoint == FROM_PHONE:
            self.reads.append((urb, buffer, size))
        elif self.unfinished and size:  # A full packet was not followed by an empty one.
            self.finish(client, urb, 0, errno.EPROTO)
        else:
            self.unfinished += buffer.retrieve() if size else b""
            if not size or size % PACKET_BYTES:
                self.link.sendall(self.unfinished)
                self.unfinished = b""
            self.finish(client, urb, size)

    def discard(self, client, argument):
        (address,) = struct.unpack("P", argument.retrieve())
        if not self.reads or self.reads[0][0].client_addr != address:
            return errno.EINVAL
        self.finish(client, self.reads.pop()[0], 0, errno.ENOENT)
        self.cancelled_reads += 1
        if self.cancelled_reads > 1:  # One ends the draining. Another stands for data lost in cancelling.
            self.halted.add(FROM_PHONE)

    def reap(self, client, argument):
        if client == self.owner and self.reads and not self.finished.get(client):
            self.fill_read(client)
        if not self.finished.get(client):
            return errno.EAGAIN
        argument.resolve(0, struct.calcsize("P")).set_ptr(0, self.finished[client].pop(0))

    def fill_read(self, client):
        urb, buffer, size = self.reads[0]
        data, self.stale = self.stale, b""
        if not data and not select.select([self.link], [], [], 0.002)[0]:
            return
        self.reads.pop()
        if data := data or self.link.recv(size):
            buffer.update(0, data)
        self.finish(client, urb, len(data), 0 if data else errno.ENODEV)

    def finish(self, client, urb, size, error=0):
        urb.update(STATUS_AT, struct.pack("i", -error))
        urb.update(FILLED_AT, struct.pack("i", size))
        self.finished.setdefault(client, []).append(urb)


testbed, phones = UMockdev.Testbed.new(), []
for address, argument in enumerate(sys.argv[1:], 2):
    serial, port = argument.split(":")
    node = f"bus/usb/001/{address:03}"
    lines = [
        f"P: /devices/usb1/1-{address}",
        f"N: {node}",
        "E: SUBSYSTEM=usb",
        "E: DEVTYPE=usb_device",
        f"E: DEVNAME=/dev/{node}",
        r"A: busnum=1\n",
        rf"A: devnum={address}\n",
        r"A: speed=480\n",
        r"A: bConfigurationValue=1\n",
        f"H: descriptors={DESCRIPTORS.hex()}",
    ]
    testbed.add_from_string("\n".join(lines) + "\n")
    phones.append(Phone(serial, int(port)))
    testbed.attach_ioctl(f"/dev/{node}", phones[-1])
print(testbed.get_root_dir(), flush=True)
sys.stdin.read()
