# Builds the loadable module for the server of PG_CONFIG, and installs it there.
# This does not use PGXS, which would need the compiler that built that server.
#
# Paths reach the shell through the environment, so any character may be in them.

PG_CONFIG ?= pg_config
CARGO ?= cargo
CARGO_TARGET_DIR ?= ../../target
export PG_CONFIG CARGO_TARGET_DIR DESTDIR PACKAGE_DIR

vendored = ../../vendor/config.toml
assertions = $$(grep -q '^\#define USE_ASSERT_CHECKING' "$$("$$PG_CONFIG" --includedir-server)/pg_config.h" && \
	echo --config ../../.cargo/assertions.toml)
built = "$$CARGO_TARGET_DIR/$$CARGO_BUILD_TARGET/server/libpg_amapi_module.so"
pkglibdir = "$$DESTDIR$$("$$PG_CONFIG" --pkglibdir)"
extensiondir = "$$DESTDIR$$("$$PG_CONFIG" --sharedir)/extension"
data = pg_amapi.control pg_amapi--1.0.sql pg_amapi--1.0--1.1.sql pg_amapi--1.1--1.2.sql \
	pg_amapi--1.2--1.3.sql pg_amapi--1.3--1.4.sql

.PHONY: all package rpm install install-built uninstall check-server

all: check-server
	+$(CARGO) build --locked --profile server $(if $(wildcard $(vendored)),--config $(vendored)) $(assertions)

# A Debian package and a plain archive, in PACKAGE_DIR.
package: all
	@./package $(built) "$${PACKAGE_DIR:-$$CARGO_TARGET_DIR/packages}" $(data)

rpm: all
	@./package-rpm $(built) "$${PACKAGE_DIR:-$$CARGO_TARGET_DIR/packages}" $(data)

install: all
	$(MAKE) install-built

# Needs no cargo, and so suits sudo.
install-built: check-server
	install -d $(pkglibdir) $(extensiondir)
	install -m 755 $(built) $(pkglibdir)/pg_amapi.so
	install -m 644 $(data) $(extensiondir)

uninstall: check-server
	rm -f $(pkglibdir)/pg_amapi.so $(addprefix $(extensiondir)/,$(data))

check-server:
	@"$$PG_CONFIG" --version | grep -q '^PostgreSQL 1[5-8]' || \
		{ echo "error: $$PG_CONFIG is not the pg_config of PostgreSQL 15 to 18; set PG_CONFIG" >&2; exit 1; }
