"""Makes Neutron and Octavia spend less CPU on the same answers. LAB_QUICK=1 imports it."""

import gc

from sqlalchemy.orm import RelationshipProperty, strategies

# Both load related rows with a subquery that SQLAlchemy builds anew for each request.
# A list of keys fetches the same rows.
RelationshipProperty.strategy_for(lazy="subquery")(strategies.SelectInLoader)

# As in lab_entry.py, which uWSGI does not run.
gc.set_threshold(100_000)
