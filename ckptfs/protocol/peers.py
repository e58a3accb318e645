"""Who is at the other end of a socket."""

import os
import socket
import struct

_CREDENTIALS = struct.Struct("iII")


def is_own_user(connection: socket.socket) -> bool:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return bool(_CREDENTIALS.unpack(credentials)[1] == os.geteuid())
