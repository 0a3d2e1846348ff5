package pgcatalog

import (
	"net/netip"
	"slices"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/tz"
	"hyades/internal/sql/stmt"
)

// This file has the tables that describe the database, its roles and its sessions.

func init() { defineDatabase(); defineRoles(); defineSessions() }

func defineDatabase() {
	define("pg_database", `oid oid, datname name, datdba oid, encoding int4=6, datlocprovider char=c, datistemplate bool=f, datallowconn bool=t, dathasloginevt bool=f,
		datconnlimit int4=-1, datfrozenxid oid=0, datminmxid oid=0, dattablespace oid=1663, datcollate text=C.UTF-8, datctype text=C.UTF-8, datlocale text=NULL,
		daticulocale text=NULL, daticurules text=NULL, datcollversion text=NULL, datacl text[]`, func(m reading, add add) {
		add(databaseOID.String(), schema.Database, m.roleOID(m.owner(schema.Object{})).String(), m.acl(schema.Object{}))
	})
	define("pg_namespace", "oid oid, nspname name, nspowner oid, nspacl text[]", func(m reading, add add) {
		for _, name := range m.schemas {
			o := schema.Object{Schema: name}
			add(m.schemaOID(name).String(), name, m.roleOID(m.owner(o)).String(), m.acl(o))
		}
	})
	define("pg_shdescription", "objoid oid, classoid oid=1262, description text", func(m reading, add add) {
		if text := m.comment(schema.Object{}, 0, ""); text != null {
			add(databaseOID.String(), text)
		}
	})
}

// config lists a role's settings, if the viewer has that role.
func (m *model) config(r *schema.Role) string {
	settings := lists.Map(r.Settings, func(o schema.Option) string { return o.Name + "=" + o.Value })
	return pick(m.rights.Inherits(r.ID), array(settings), null)
}

func defineRoles() {
	define("pg_roles", `rolname name, rolsuper bool, rolinherit bool, rolcreaterole bool=f, rolcreatedb bool=f, rolcanlogin bool, rolreplication bool=f, rolconnlimit int4,
		rolpassword text=********, rolvaliduntil timestamptz, rolbypassrls bool=f, rolconfig text[], oid oid`, func(m reading, add add) {
		for _, r := range m.roles {
			limit := -1
			if r.Connections != nil {
				limit = *r.Connections
			}
			add(r.Name, flag(r.IsSuperuser()), flag(!r.NoInherit), flag(!r.NoLogin), number(limit), stmt.Instant(r.ValidUntil), m.config(r), m.roleOID(r.ID).String())
		}
	})
	define("pg_user", `usename name, usesysid oid, usecreatedb bool=f, usesuper bool, userepl bool=f, usebypassrls bool=f, passwd text=********, valuntil timestamptz,
		useconfig text[]`, func(m reading, add add) {
		for _, r := range m.roles {
			if !r.NoLogin {
				add(r.Name, m.roleOID(r.ID).String(), flag(r.IsSuperuser()), stmt.Instant(r.ValidUntil), m.config(r))
			}
		}
	})
	define("pg_auth_members", "oid oid, roleid oid, member oid, grantor oid=10, admin_option bool=f, inherit_option bool, set_option bool=t", func(m reading, add add) {
		for _, r := range slices.DeleteFunc(m.roles, func(r *schema.Role) bool { return !m.rights.MayBecome(r.ID) }) {
			for _, group := range r.MemberOf {
				add(m.number("member "+number(r.ID)+" "+number(group)).String(), m.roleOID(group).String(), m.roleOID(r.ID).String(), flag(!r.NoInherit))
			}
		}
	})
	define("pg_db_role_setting", "setdatabase oid=0, setrole oid, setconfig text[]", func(m reading, add add) {
		for _, r := range m.roles {
			if config := m.config(r); config != null {
				add(m.roleOID(r.ID).String(), config)
			}
		}
	})
	define("pg_default_acl", "oid oid, defaclrole oid, defaclnamespace oid, defaclobjtype char, defaclacl text[]", func(m reading, add add) {
		for _, r := range slices.DeleteFunc(m.roles, func(r *schema.Role) bool { return !m.rights.Inherits(r.ID) }) {
			grants, kinds := map[schema.DefaultGrant][]schema.Grant{}, []schema.DefaultGrant(nil)
			for _, g := range r.Defaults {
				kind := schema.DefaultGrant{Schema: g.Schema, Class: g.Class}
				grants[kind] = append(grants[kind], g.Grant)
				if len(grants[kind]) == 1 {
					kinds = append(kinds, kind)
				}
			}
			for _, kind := range kinds {
				add(m.number("default "+number(r.ID)+kind.Schema+string(kind.Class)).String(), m.roleOID(r.ID).String(), m.schemaOID(kind.Schema).String(),
					pick(kind.Class == schema.TableClass, tableKind, sequenceKind), m.aclItems(r.ID, grants[kind]))
			}
		}
	})
}

func defineSessions() {
	define("pg_settings", `name text, setting text, unit text=NULL, category text=NULL, short_desc text, extra_desc text=NULL, context text, vartype text=string, source text,
		min_val text, max_val text, enumvals text[], boot_val text, reset_val text, sourcefile text, sourceline int4, pending_restart bool=f`, func(m reading, add add) {
		for _, s := range m.viewer.Settings().All() {
			add(s.Name, s.Value, s.Description)
		}
	})
	define("pg_stat_activity", `datid oid=5, datname name=hyades, pid int4, leader_pid int4=NULL, usesysid oid, usename name, application_name text, client_addr text,
		client_hostname text=NULL, client_port int4, backend_start timestamptz, xact_start timestamptz=NULL, query_start timestamptz, state_change timestamptz=NULL,
		wait_event_type text=NULL, wait_event text=NULL, state text, query_id int8=NULL, query text, backend_type text=client backend`, func(m reading, add add) {
		for _, s := range m.viewer.VisibleSessions(m.ctx) {
			client, err := netip.ParseAddrPort(s.Address)
			add(number(s.ID), m.roleOID(s.Role).String(), s.User, s.Application, pick(err == nil, client.Addr().String(), null), pick(err == nil, number(int(client.Port())), null),
				stmt.Instant(s.Opened), stmt.Instant(s.Started), s.State, s.Text)
		}
	})
	define("pg_cursors", "name text, statement text, is_holdable bool, is_binary bool=f, is_scrollable bool=f, creation_time timestamptz", func(m reading, add add) {
		for _, k := range m.viewer.Session.Cursors() {
			add(k.Name, k.Text, flag(k.Hold), stmt.Instant(k.Declared))
		}
	})
	define("pg_timezone_names", "name text, abbrev text, utc_offset interval, is_dst bool", func(m reading, add add) {
		for _, name := range tz.Names() {
			zone, _ := tz.Load(name)
			now := time.Now().In(zone)
			abbreviation, east := now.Zone()
			add(name, abbreviation, number(east)+" seconds", flag(now.IsDST()))
		}
	})
}
