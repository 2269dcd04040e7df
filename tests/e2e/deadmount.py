"""A FUSE mount that takes requests and never answers them. Whoever touches it is beyond SIGKILL."""

import ctypes
import os
import select
import struct
import threading

CLONE_NEWNS, MS_REC, MS_PRIVATE, MNT_DETACH, FUSE_INIT = 0x20000, 0x4000, 1 << 18, 2, 26
libc = ctypes.CDLL(None, use_errno=True)


def check(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def is_possible():
    """It also moves this process to a mount namespace of its own, so that nothing else can trip over the mount."""
    return os.access("/dev/fuse", os.R_OK | os.W_OK) and libc.unshare(CLONE_NEWNS) == 0


class DeadMount:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.device = os.open("/dev/fuse", os.O_RDWR)
        self.stop_reading, self.stop = os.pipe()
        check(libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None))
        options = b"fd=%d,rootmode=40000,user_id=%d,group_id=%d" % (self.device, os.getuid(), os.getgid())
        check(libc.mount(b"dead", bytes(path), b"fuse", 0, options))
        self.reader = threading.Thread(target=self.swallow)
        self.reader.start()

    def swallow(self):
        while self.stop_reading not in select.select([self.device, self.stop_reading], [], [])[0]:
            _, opcode, unique = struct.unpack_from("IIQ", os.read(self.device, 1 << 21))
            if opcode == FUSE_INIT:
                os.write(self.device, struct.pack("IiQ IIIIHHI", 40, 0, unique, 7, 22, 0, 0, 0, 0, 4096))

    def release(self):
        """Fails every request, as unmounting by force does."""
        if self.reader.is_alive():
            os.close(self.stop)
            self.reader.join()
            os.close(self.stop_reading)
            os.close(self.device)
            check(libc.umount2(bytes(self.path), MNT_DETACH))
