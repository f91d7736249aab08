# The built module, in the layout of the PostgreSQL project's RPMs. package-rpm defines the macros.
%global pginstdir /usr/pgsql-%{pgmajorversion}
%global debug_package %{nil}
%global _build_id_links none
%global __provides_exclude_from ^%{pginstdir}/lib/

Name: pg_amapi_%{pgmajorversion}
Version: %{module_version}
Release: %{module_release}%{?dist}
Summary: Faster PostgreSQL queries on many partitions
License: PostgreSQL AND MIT
Requires: postgresql%{pgmajorversion}-server >= %{oldest_minor}

%description
PostgreSQL plans and starts a scan for each partition that it cannot prune.
This module can plan a partitioned table once, and read its partitions with
one node. Preloaded, it also has a backend keep the memory that it reuses.

%install
cd %{_sourcedir}
install -D -m 755 -t %{buildroot}%{pginstdir}/lib pg_amapi.so
install -D -m 644 -t %{buildroot}%{pginstdir}/share/extension pg_amapi.control pg_amapi--*.sql
install -D -m 644 settings.md %{buildroot}%{pginstdir}/doc/extension/pg_amapi-settings.md
install -D -m 644 monitoring.md %{buildroot}%{pginstdir}/doc/extension/pg_amapi-monitoring.md
install -D -m 644 slow-queries.md %{buildroot}%{pginstdir}/doc/extension/pg_amapi-slow-queries.md
install -D -m 644 -t %{buildroot}/usr/share/licenses/%{name} LICENSE NOTICE

%files
%dir /usr/share/licenses/%{name}
%license /usr/share/licenses/%{name}/*
%doc %{pginstdir}/doc/extension/pg_amapi-*.md
%{pginstdir}/lib/pg_amapi.so
%{pginstdir}/share/extension/pg_amapi*
