"""Talking to the broker: a connection, a client that outlives its connections, and the daemon's session on top."""
