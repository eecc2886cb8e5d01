"""What the editor asks of the engine: named requests and replies that are plain data. No Qt."""
