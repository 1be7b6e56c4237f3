"""Run by `rumen migrate`, which hands over a connection, never a URL."""

from alembic import context

connection = context.config.attributes.get("connection")
context.configure(
    connection=connection,
    dialect_name=None if connection else "postgresql",
    dialect_opts={} if connection else {"paramstyle": "named"},  # so that printed SQL keeps its % signs
    version_table="rumen_alembic_version",
    transactional_ddl=connection is not None,  # a printed script has one transaction around all its steps
    literal_binds=connection is None,
)
with context.begin_transaction():
    context.run_migrations()
