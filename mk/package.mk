# Packages, written to build/.
#   make dist    a source archive of the last commit, as PGXN takes it
#   make deb     a Debian package for the server that PG_CONFIG names

DIST = $(EXTENSION)-$(EXTVERSION)
DEB_NAME = postgresql-$(MAJORVERSION)-$(EXTENSION)
DEB_MAINTAINER ?= The transformer authors <root@localhost>
DEB_ROOT = build/deb/debian/$(DEB_NAME)
DEB_DOCS = $(DEB_ROOT)/usr/share/doc/$(DEB_NAME)

dist:
	@mkdir -p build
	git archive --format=zip --prefix=$(DIST)/ --output=build/$(DIST).zip HEAD

# OpenBLAS is opened at run time, so dpkg-shlibdeps cannot see it.
define DEB_CONTROL
Source: $(EXTENSION)
Section: database
Priority: optional
Maintainer: $(DEB_MAINTAINER)

Package: $(DEB_NAME)
Architecture: any
Depends: postgresql-$(MAJORVERSION), libopenblas0-pthread, $${shlibs:Depends}
Suggests: postgresql-$(MAJORVERSION)-cron
Description: Transformer models in SQL: forecasts, translation and text completion
 Keeps the weights of Transformer models in tables and runs them inside
 PostgreSQL, on the CPU. A forecaster is built in.
endef

define DEB_CHANGELOG
$(EXTENSION) ($(EXTVERSION)-1) unstable; urgency=medium

  * See CHANGELOG.md.

 -- $(DEB_MAINTAINER)  $(shell date -R)
endef

deb: export control = $(DEB_CONTROL)
deb: export changelog = $(DEB_CHANGELOG)
deb: all
	rm -rf build/deb
	$(MAKE) -s install DESTDIR='$(CURDIR)/$(DEB_ROOT)'
	mkdir -p $(DEB_ROOT)/DEBIAN $(DEB_DOCS)
	cp -r *.md docs $(DEB_DOCS)
	cp LICENSE $(DEB_DOCS)/copyright
	strip --strip-unneeded $(DEB_ROOT)$(pkglibdir)/$(shlib)
	chmod -R u=rwX,go=rX $(DEB_ROOT)
	echo "$$control" >build/deb/debian/control
	echo "$$changelog" >build/deb/debian/changelog
	cd build/deb && dpkg-shlibdeps debian/$(DEB_NAME)$(pkglibdir)/$(shlib) && \
		dpkg-gencontrol -Pdebian/$(DEB_NAME)
	dpkg-deb --root-owner-group --build $(DEB_ROOT) build

.PHONY: dist deb
