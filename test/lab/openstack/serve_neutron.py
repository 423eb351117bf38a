"""Neutron's API in one process, on a new SQLite file. Usage: serve_neutron.py PORT CONFIG"""

import sys

from neutron.common import eventlet_utils

eventlet_utils.monkey_patch()

import configparser
from wsgiref import simple_server

import sqlalchemy
from neutron.cmd.eventlet import server
from neutron.db.migration.models import head

port, config_file = sys.argv[1:]
config = configparser.ConfigParser()
config.read(config_file)

# The migrations alter constraints, which SQLite cannot do, so the tables come straight from the models.
engine = sqlalchemy.create_engine(config["database"]["connection"])
with engine.connect() as connection:
    connection.execute("PRAGMA synchronous=OFF")
    connection.execute("PRAGMA journal_mode=WAL")
    head.get_metadata().create_all(connection)

sys.argv[1:] = ["--config-file", config_file]
simple_server.make_server("127.0.0.1", int(port), server.main_api_eventlet()).serve_forever()
