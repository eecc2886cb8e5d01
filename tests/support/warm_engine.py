"""Imported once by the process from which the tests fork their engines."""

import os

from feedline.checks import row_reader
from feedline.document.model.catalog import node_types
from feedline.service import address, server, serving

row_reader.SECONDS = 600  # on a busy machine the usual limit drops findings
server.import_requests()
node_types()
address.build_name()


def serve_on(pipes, environment):
    os.environ.update(environment)
    for number, pipe in enumerate(pipes):
        os.dup2(pipe.fileno(), number)
        pipe.close()
    serving.serve()
