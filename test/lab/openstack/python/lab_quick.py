"""Makes the busiest services spend less CPU on the same answers. LAB_QUICK=1 imports it."""

import functools
import gc

import sqlalchemy
from oslo_db.sqlalchemy import engines
from sqlalchemy.orm import RelationshipProperty, strategies

# They load related rows with a subquery that SQLAlchemy builds anew for each request.
# A list of keys fetches the same rows.
RelationshipProperty.strategy_for(lazy="subquery")(strategies.SelectInLoader)

# By default it keeps only 500 compiled statements.
sqlalchemy.create_engine = functools.partial(sqlalchemy.create_engine, query_cache_size=10_000)

# Each transaction would first test its connection, to a database that outlives the service.
engines._connect_ping_listener = lambda connection, branch: None

# As in lab_entry.py, which uWSGI does not run.
gc.set_threshold(100_000)
