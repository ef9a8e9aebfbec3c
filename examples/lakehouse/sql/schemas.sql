CREATE SCHEMA IF NOT EXISTS {{ env.CATALOG | default('main') }}.bronze;
CREATE SCHEMA IF NOT EXISTS {{ env.CATALOG | default('main') }}.silver;
CREATE SCHEMA IF NOT EXISTS {{ env.CATALOG | default('main') }}.gold;
CREATE SCHEMA IF NOT EXISTS {{ env.CATALOG | default('main') }}.ml;
