"""Stands in for `python`: `client.py FOLDER ARGS...` has a server in FOLDER run `python ARGS...`.

It is started for every command and task, so it imports next to nothing.
"""

import _socket
import marshal
import posix
import sys

folder, *arguments = sys.argv[1:]
servers = posix.listdir(folder)
connection = _socket.socket(_socket.AF_UNIX)
connection.connect(f"{folder}/{servers[posix.urandom(1)[0] % len(servers)]}")
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
connection.sendall(marshal.dumps((arguments, posix.getcwd(), posix.environ, posix.getpgrp())))
connection.shutdown(_socket.SHUT_WR)
status = int(connection.recv(16))
if status < 0:
    posix.kill(posix.getpid(), -status)
posix._exit(status)
